package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// What a container can tell of itself. A question is a name, and for most a space and a path.
var facts = map[string]func(string) (any, error){
	"user":   func(string) (any, error) { return fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid()), nil },
	"groups": otherGroups,
	"folder": func(string) (any, error) { return syscall.Getwd() },
	"env":    func(name string) (any, error) { return os.Getenv(name), nil },
	"link":   func(path string) (any, error) { return os.Readlink(path) },
	"text":   textIn,
	"names":  namesIn,
	"mode":   ofFile(func(about syscall.Stat_t) any { return fmt.Sprintf("%o", about.Mode) }),
	"owner":  ofFile(func(about syscall.Stat_t) any { return fmt.Sprintf("%d:%d", about.Uid, about.Gid) }),
	"links":  ofFile(func(about syscall.Stat_t) any { return about.Nlink }),
	"time":   ofFile(func(about syscall.Stat_t) any { return about.Mtim.Sec }),
	"device": ofFile(func(about syscall.Stat_t) any { return fmt.Sprintf("%d:%d", about.Rdev>>8, about.Rdev&0xff) }),
	"note":   noteOn,
	"writes": func(folder string) (any, error) {
		err := os.WriteFile(filepath.Join(folder, "written"), nil, 0o600)
		return err == nil, nil
	},
	"capabilities":    capabilities,
	"capabilities-of": capabilitiesAfterExec,
	"signal":          awaitSignal,
	"huge-page":       useHugePage,
}

// view prints the answers to its arguments as JSON, and ends. So it needs no volume and no network.
func view(questions []string) error {
	answers := map[string]string{}
	for _, question := range questions {
		name, subject, _ := strings.Cut(question, " ")
		if facts[name] == nil {
			return fmt.Errorf("unknown question %q", question)
		}
		answer, err := facts[name](subject)
		if errors.Is(err, os.ErrNotExist) {
			answer = "absent"
		} else if err != nil {
			answer = err
		}
		answers[question] = fmt.Sprint(answer)
	}
	return json.NewEncoder(os.Stdout).Encode(answers)
}

func ofFile(tell func(syscall.Stat_t) any) func(string) (any, error) {
	return func(path string) (any, error) {
		var about syscall.Stat_t
		err := syscall.Stat(path, &about)
		return tell(about), err
	}
}

func textIn(path string) (any, error) {
	content, err := os.ReadFile(path)
	return strings.Join(strings.Fields(string(content)), " "), err
}

func namesIn(folder string) (any, error) {
	entries, err := os.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " "), err
}

// otherGroups leaves out the primary one, which only some runtimes list.
func otherGroups(string) (any, error) {
	groups, err := os.Getgroups()
	slices.Sort(groups)
	groups = slices.DeleteFunc(slices.Compact(groups), func(group int) bool { return group == os.Getegid() })
	return strings.Trim(fmt.Sprint(groups), "[]"), err
}

func noteOn(path string) (any, error) {
	value := make([]byte, 256)
	size, err := syscall.Getxattr(path, "user.note", value)
	return string(value[:max(0, size)]), err
}

func capabilities(string) (any, error) {
	status, err := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "CapEff:\t")
	var held uint64
	fmt.Sscanf(rest, "%x", &held)
	return fmt.Sprintf("%#x", held), err
}

// capabilitiesAfterExec runs a copy of the probe.
func capabilitiesAfterExec(program string) (any, error) {
	var answers map[string]string
	printed, err := output(nil, program, "view", "capabilities")
	if err == nil {
		err = json.Unmarshal([]byte(printed), &answers)
	}
	return answers["capabilities"], err
}

func awaitSignal(string) (any, error) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.SIGTERM, syscall.SIGQUIT)
	return <-received, nil
}

// useHugePage maps a page of a file in a hugetlbfs, and writes to it.
func useHugePage(folder string) (any, error) {
	var about syscall.Statfs_t
	const hugetlbfs = 0x958458f6
	if err := syscall.Statfs(folder, &about); err != nil || uint32(about.Type) != hugetlbfs {
		return nil, errors.Join(err, errors.New(folder+" is no hugetlbfs"))
	}
	file, err := os.CreateTemp(folder, "page")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	page, err := syscall.Mmap(int(file.Fd()), 0, int(about.Bsize), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	page[0] = 1
	return len(page), nil
}
