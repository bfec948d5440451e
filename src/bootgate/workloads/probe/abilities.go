package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

const nobody = 65534

// The syscall package has neither.
var (
	sysBPF   = map[string]uintptr{"amd64": 321, "arm64": 280}[runtime.GOARCH]
	sysSetns = map[string]uintptr{"amd64": 308, "arm64": 268}[runtime.GOARCH]
)

// What workloads ask of the kernel. Each is really done, and leaves nothing behind.
var abilities = map[string]func(request) error{
	"keep data in":            inScratch(keepData),
	"run a script in":         inScratch(runScript),
	"run a setuid program in": inScratch(runSetuid),
	"give away a file in":     inScratch(func(folder string) error { return os.Chown(folder, nobody, nobody) }),
	"mount a file system in":  inScratch(mountBriefly),
	"watch":                   watchFolder,
	"open":                    func(r request) error { return open(r.Path, os.O_RDONLY) },
	"open for writing":        func(r request) error { return open(r.Path, os.O_WRONLY) },
	"touch":                   func(r request) error { return os.Chtimes(r.Path, time.Now(), time.Now()) },
	"connect to":              connect,
	"become another user":     startWith(syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}),
	"change its root":         startWith(syscall.SysProcAttr{Chroot: "/"}),
	"make namespaces": startWith(syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
	}),
	"open a raw socket":          openSocket(syscall.AF_INET, syscall.SOCK_RAW, syscall.IPPROTO_ICMP),
	"open a packet socket":       openSocket(syscall.AF_PACKET, syscall.SOCK_RAW, 0),
	"open a routing socket":      openSocket(syscall.AF_NETLINK, syscall.SOCK_RAW, syscall.NETLINK_ROUTE),
	"open a netfilter socket":    openSocket(syscall.AF_NETLINK, syscall.SOCK_RAW, syscall.NETLINK_NETFILTER),
	"open an IPv6 socket":        openSocket(syscall.AF_INET6, syscall.SOCK_STREAM, 0),
	"listen on port 80":          listenLow,
	"configure a link":           configureLink,
	"open a terminal":            openTerminal,
	"generate code":              generateCode,
	"use System V shared memory": shareMemory,
	"use a keyring":              useKeyring,
	"make a BPF map":             makeMap,
	"enter the mounts of PID 1":  enterMounts,
}

// try gives the refusal as its result, so that none is mistaken for a request that went wrong.
func try(_ context.Context, r request) (any, error) {
	ability := abilities[r.Name]
	if ability == nil {
		return nil, fmt.Errorf("unknown ability %q", r.Name)
	}
	if err := ability(r); err != nil {
		return map[string]string{"refusal": err.Error()}, nil
	}
	return map[string]string{}, nil
}

func open(path string, how int) error {
	file, err := os.OpenFile(path, how|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func connect(r request) error {
	conn, err := net.DialTimeout("unix", r.Path, r.limit())
	if err != nil {
		return err
	}
	return conn.Close()
}

func startWith(how syscall.SysProcAttr) func(request) error {
	return func(request) error {
		_, err := output(&how, self(), "say")
		return err
	}
}

func openSocket(domain, kind, protocol int) func(request) error {
	return func(request) error {
		socket, err := syscall.Socket(domain, kind|syscall.SOCK_CLOEXEC, protocol)
		if err != nil {
			return os.NewSyscallError("socket", err)
		}
		return syscall.Close(socket)
	}
}

// runSetuid does what sudo and ping do.
func runSetuid(folder string) error {
	program := filepath.Join(folder, "program")
	content, err := os.ReadFile(self())
	if err != nil {
		return err
	}
	err = errors.Join(writeProgram(program, content), os.Chmod(program, 0o755|os.ModeSetuid), os.Chmod(folder, 0o755))
	if err != nil {
		return err
	}
	user, err := output(&syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, program, "say", "-user")
	if user = strings.TrimSpace(user); err == nil && user != "0" {
		return fmt.Errorf("root's setuid program ran as user %s", user)
	}
	return err
}

func mountBriefly(folder string) error {
	if err := syscall.Mount("probe", folder, "tmpfs", 0, "size=1m"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	return os.NewSyscallError("umount", syscall.Unmount(folder, 0))
}

func listenLow(request) error {
	listener, err := net.Listen("tcp", ":80")
	if err != nil {
		return err
	}
	return listener.Close()
}

// configureLink gives the loopback link the MTU that it has.
func configureLink(request) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer syscall.Close(socket)
	link := [40]byte{'l', 'o'}
	if err := ioctl(uintptr(socket), syscall.SIOCGIFMTU, unsafe.Pointer(&link)); err != nil {
		return err
	}
	return ioctl(uintptr(socket), syscall.SIOCSIFMTU, unsafe.Pointer(&link))
}

func openTerminal(request) error {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer master.Close()
	var locked, number uint32
	err = errors.Join(
		ioctl(master.Fd(), syscall.TIOCSPTLCK, unsafe.Pointer(&locked)),
		ioctl(master.Fd(), syscall.TIOCGPTN, unsafe.Pointer(&number)),
	)
	if err != nil {
		return err
	}
	return open(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR)
}

// generateCode asks for memory as the compilers in Java and Node.js do.
func generateCode(request) error {
	const all = syscall.PROT_READ | syscall.PROT_WRITE | syscall.PROT_EXEC
	memory, err := syscall.Mmap(-1, 0, os.Getpagesize(), all, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return os.NewSyscallError("mmap of writable, executable memory", err)
	}
	return syscall.Munmap(memory)
}

func shareMemory(request) error {
	const private, remove = 0, 0
	id, _, failure := syscall.Syscall(syscall.SYS_SHMGET, private, 1<<20, 0o600)
	if failure != 0 {
		return os.NewSyscallError("shmget", failure)
	}
	syscall.Syscall(syscall.SYS_SHMCTL, id, remove, 0)
	return nil
}

// useKeyring is harmless, takes no capability, and is denied by every runtime's seccomp profile.
func useKeyring(request) error {
	const getID, ofThread = 0, ^uintptr(0)
	if _, _, failure := syscall.Syscall(syscall.SYS_KEYCTL, getID, ofThread, 0); failure != 0 && failure != syscall.ENOKEY {
		return os.NewSyscallError("keyctl", failure)
	}
	return nil
}

func makeMap(request) error {
	const create, array = 0, 2
	shape := struct{ kind, keySize, valueSize, entries uint32 }{array, 4, 4, 1}
	made, _, failure := syscall.Syscall(sysBPF, create, uintptr(unsafe.Pointer(&shape)), unsafe.Sizeof(shape))
	if failure != 0 {
		return os.NewSyscallError("bpf", failure)
	}
	return syscall.Close(int(made))
}

// enterMounts does what nsenter does, in a thread that ends with its goroutine.
func enterMounts(request) error {
	mounts, err := os.Open("/proc/1/ns/mnt")
	if err != nil {
		return err
	}
	defer mounts.Close()
	entered := make(chan error)
	go func() {
		runtime.LockOSThread()
		if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
			entered <- os.NewSyscallError("unshare", err)
		} else if _, _, failure := syscall.Syscall(sysSetns, mounts.Fd(), syscall.CLONE_NEWNS, 0); failure != 0 {
			entered <- os.NewSyscallError("setns", failure)
		} else {
			entered <- nil
		}
	}()
	return <-entered
}

// Go never ends the main thread, so no other goroutine may get it and change its namespaces.
func init() { runtime.LockOSThread() }
