package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

func readFile(_ context.Context, r request) (any, error) {
	content, err := os.ReadFile(r.Path)
	if errors.Is(err, os.ErrNotExist) {
		return map[string]any{"exists": false}, nil
	}
	return map[string]any{"exists": true, "content": content}, err
}

func writeFile(_ context.Context, r request) (any, error) {
	return true, os.WriteFile(r.Path, r.Stdin, os.FileMode(cmp.Or(r.Mode, 0o644)))
}

func statFile(_ context.Context, r request) (any, error) {
	var about syscall.Stat_t
	if err := syscall.Stat(r.Path, &about); err != nil {
		return nil, fmt.Errorf("stat %s: %w", r.Path, err)
	}
	return map[string]any{"mode": about.Mode, "user": about.Uid, "group": about.Gid}, nil
}

func listFolder(_ context.Context, r request) (any, error) {
	entries, err := os.ReadDir(r.Path)
	names := []string{}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func readLink(_ context.Context, r request) (any, error) { return os.Readlink(r.Path) }

// inScratch gives `work` a new folder inside the given one, and removes it afterwards.
func inScratch(work func(folder string) error) func(request) error {
	return func(r request) error {
		folder, err := os.MkdirTemp(r.Path, "probe-")
		if err != nil {
			return err
		}
		return errors.Join(work(folder), os.RemoveAll(folder))
	}
}

// keepData does to a folder what databases and servers do to theirs.
func keepData(folder string) error {
	const size = 1 << 20
	at := func(name string) string { return filepath.Join(folder, name) }
	file, err := os.Create(at("data"))
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(make([]byte, size)); err != nil {
		return err
	}
	mapped, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	defer syscall.Munmap(mapped)
	mapped[size-1] = 1
	listener, socketError := net.Listen("unix", at("socket"))
	if socketError == nil {
		defer listener.Close()
	}
	err = errors.Join(
		socketError,
		file.Sync(),
		os.NewSyscallError("flock", syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)),
		os.NewSyscallError("mkfifo", syscall.Mkfifo(at("pipe"), 0o600)),
		file.Chmod(0o600),
		os.Link(at("data"), at("second")),
		os.Rename(at("second"), at("renamed")),
		os.Symlink("renamed", at("current")),
	)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(at("current"))
	if err == nil && (len(content) != size || content[size-1] != 1) {
		return errors.New("what was read back is not what was written")
	}
	return err
}

// runScript needs no shell, since the probe is the script's interpreter.
func runScript(folder string) error {
	script := filepath.Join(folder, "script")
	if err := writeProgram(script, []byte("#!"+self()+" say\n")); err != nil {
		return err
	}
	_, err := output(nil, script)
	return err
}

// writeProgram keeps forks away meanwhile: a child that held the file open would make it "busy".
func writeProgram(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}

// watchFolder does what programs do that reload their configuration or follow logs.
func watchFolder(r request) error {
	watcher, err := syscall.InotifyInit1(syscall.IN_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("inotify_init", err)
	}
	defer syscall.Close(watcher)
	_, err = syscall.InotifyAddWatch(watcher, r.Path, syscall.IN_CREATE)
	return os.NewSyscallError("inotify_add_watch", err)
}
