package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"
)

// By the part of a trial's name before the first dot. Each is given the rest of the name.
var kernelTrials = map[string]func(string) error{
	"iptables":   iptables(syscall.AF_INET, syscall.SOL_IP, 66),
	"ip6tables":  iptables(syscall.AF_INET6, syscall.SOL_IPV6, 68),
	"nftables":   nftables(syscall.AF_INET),
	"nftables6":  nftables(syscall.AF_INET6),
	"ipset":      findSetType,
	"ipvs":       scheduleWith,
	"link":       makeLink,
	"qdisc":      func(kind string) error { return unless(addQdisc(kind), syscall.ENOENT) },
	"filter":     addFilter,
	"network":    among(networkTrials),
	"filesystem": openFileSystem,
	"device":     func(name string) error { return open("/dev/"+name, os.O_RDWR) },
	"bpf":        among(bpfTrials),
	"cgroup":     findController,
	"syscall":    among(map[string]func() error{"io_uring": setUpRing}),
}

var bpfTrials = map[string]func() error{
	"socket-filter":  loadBPF(1, 0, nil),
	"tc":             loadBPF(3, 0, nil),
	"tracepoint":     loadBPF(5, 0, nil),
	"xdp":            loadBPF(6, 0, nil),
	"cgroup-skb":     loadBPF(8, 0, nil),
	"sock-ops":       loadBPF(13, 0, nil),
	"cgroup-device":  loadBPF(15, 0, nil),
	"cgroup-connect": loadBPF(18, 10, nil),
	"jit":            loadBPF(3, 0, requireCompiled),
	"lru-map":        createBPFMap(9, 4, 4, 1, 0),
	"trie-map":       createBPFMap(11, 8, 4, 1, 1),
	"ring-buffer":    createBPFMap(27, 0, 0, uint32(os.Getpagesize()), 0),
	"btf":            func() error { return open("/sys/kernel/btf/vmlinux", os.O_RDONLY) },
}

var errNoSuchTrial = errors.New("no such trial")

// ownsKernel is false in any container that cannot see all of the machine's processes.
func ownsKernel() bool {
	const initial = "pid:[4026531836]"
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace == initial
}

// tryKernel gives the refusal for each trial that the request names; an empty one if it worked.
// Those that cannot be made are left out. On a kernel that is not the node's own, it tries nothing.
func tryKernel(ctx context.Context, r request) (any, error) {
	refusals, done := map[string]string{}, make(chan error, 1)
	if !ownsKernel() {
		return refusals, nil
	}
	go func() {
		// The thread ends with this goroutine, and the namespace with all that was made in it.
		runtime.LockOSThread()
		if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
			done <- os.NewSyscallError("unshare", err)
			return
		}
		for _, name := range r.Args {
			switch err := tryOne(name); {
			case err == nil:
				refusals[name] = ""
			case errors.Is(err, errNoSuchTrial), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EINTR):
				done <- fmt.Errorf("%s: %w", name, err)
				return
			case err != errors.ErrUnsupported:
				refusals[name] = err.Error()
			}
		}
		done <- nil
	}()
	select {
	case err := <-done:
		return refusals, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func tryOne(name string) error {
	kind, rest, _ := strings.Cut(name, ".")
	if trial := kernelTrials[kind]; trial != nil {
		return trial(rest)
	}
	return errNoSuchTrial
}

func among(trials map[string]func() error) func(string) error {
	return func(name string) error {
		if trial := trials[name]; trial != nil {
			return trial()
		}
		return errNoSuchTrial
	}
}

// unless keeps only the errors which say that a thing is absent or forbidden. Any other, such as
// one about a missing parameter, comes from the thing itself.
func unless(err error, absent ...error) error {
	if slices.Contains(append(absent, syscall.EPERM, syscall.EACCES, syscall.ENOMEM), err) {
		return err
	}
	return nil
}

func closing(descriptor, _ uintptr, failure syscall.Errno) error {
	if failure != 0 {
		return failure
	}
	return syscall.Close(int(descriptor))
}

// openFileSystem does all that comes before a mount.
func openFileSystem(name string) error {
	const fsopen, closeOnExec = 430, 1
	text := []byte(name + "\x00")
	err := closing(syscall.Syscall(fsopen, uintptr(unsafe.Pointer(&text[0])), closeOnExec, 0))
	if err == syscall.ENOSYS {
		return errors.ErrUnsupported
	}
	return err
}

func setUpRing() error {
	const setup = 425
	var parameters [120]byte
	return closing(syscall.Syscall(setup, 1, uintptr(unsafe.Pointer(&parameters)), 0))
}

func findController(name string) error {
	offered, err := os.ReadFile("/sys/fs/cgroup/cgroup.controllers")
	if errors.Is(err, os.ErrNotExist) {
		version1 := strings.NewReplacer("io", "blkio").Replace(name)
		return open("/sys/fs/cgroup/"+version1+"/tasks", os.O_RDONLY)
	}
	if err == nil && !slices.Contains(strings.Fields(string(offered)), name) {
		return errors.New("it is not in /sys/fs/cgroup/cgroup.controllers")
	}
	return err
}

// callBPF lifts the limit on locked memory meanwhile: before 5.11, all of root's programs share it.
func callBPF(command uintptr, attributes unsafe.Pointer, size uintptr) (uintptr, uintptr, syscall.Errno) {
	const lockedMemory, unlimited = 8, ^uint64(0)
	var before syscall.Rlimit
	if syscall.Getrlimit(lockedMemory, &before) == nil {
		syscall.Setrlimit(lockedMemory, &syscall.Rlimit{Cur: unlimited, Max: unlimited})
		defer syscall.Setrlimit(lockedMemory, &before)
	}
	for {
		// The verifier gives up whenever a signal comes, and Go sends itself many.
		if made, _, failure := syscall.Syscall(sysBPF, command, uintptr(attributes), size); failure != syscall.EAGAIN {
			return made, 0, failure
		}
	}
}

func createBPFMap(shape ...uint32) func() error {
	const create = 0
	return func() error { return closing(callBPF(create, unsafe.Pointer(&shape[0]), uintptr(4*len(shape)))) }
}

// loadBPF loads a program that returns 1, and attaches it to nothing.
func loadBPF(kind, attachment uint32, then func(program uintptr) error) func() error {
	const load, returnOne, exit = 5, 1<<32 | 0xb7, 0x95
	return func() error {
		program := struct {
			kind, length  uint32
			code, licence unsafe.Pointer
			_             [44]byte
			attachment    uint32
		}{
			kind: kind, length: 2, attachment: attachment,
			code: unsafe.Pointer(&[2]uint64{returnOne, exit}), licence: unsafe.Pointer(&[4]byte{'G', 'P', 'L'}),
		}
		loaded, _, failure := callBPF(load, unsafe.Pointer(&program), unsafe.Sizeof(program))
		if failure != 0 {
			return failure
		}
		defer syscall.Close(int(loaded))
		if then == nil {
			return nil
		}
		return then(loaded)
	}
}

func requireCompiled(program uintptr) error {
	const describe = 15
	var about struct{ _, _, _, _, compiledLength, _ uint32 }
	question := struct {
		program, size uint32
		about         unsafe.Pointer
	}{uint32(program), uint32(unsafe.Sizeof(about)), unsafe.Pointer(&about)}
	if _, _, failure := callBPF(describe, unsafe.Pointer(&question), unsafe.Sizeof(question)); failure != 0 {
		return failure
	} else if about.compiledLength == 0 {
		return errors.New("programs are interpreted")
	}
	return nil
}

// readKernelLog gives the messages that start with what the request's pattern matches.
func readKernelLog(_ context.Context, r request) (any, error) {
	const readAll, bufferSize = 3, 10
	found := []string{}
	wanted, err := regexp.Compile(`(?m)^<\d+>(?:\[[ \d.TC]+\])* ?((?:` + r.Text + `).*)`)
	if err != nil || !ownsKernel() {
		return found, err
	}
	size, err := syscall.Klogctl(bufferSize, nil)
	// As text, with their prefixes, the messages take more room than in the kernel.
	log := make([]byte, 2*max(size, 0))
	if err == nil {
		size, err = syscall.Klogctl(readAll, log)
	}
	if err != nil {
		return nil, os.NewSyscallError("syslog", err)
	}
	for _, match := range wanted.FindAllSubmatch(log[:size], 500) {
		found = append(found, string(match[1]))
	}
	return found, nil
}
