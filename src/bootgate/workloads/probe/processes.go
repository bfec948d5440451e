package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

func self() string {
	path, _ := os.Executable()
	return path
}

// output runs a program to its end. If that fails, the error has the first line that it printed.
func output(how *syscall.SysProcAttr, argv ...string) (string, error) {
	command := exec.Command(argv[0], argv[1:]...)
	command.SysProcAttr = how
	printed, err := command.CombinedOutput()
	if first, _, _ := strings.Cut(string(printed), "\n"); err != nil && first != "" {
		err = fmt.Errorf("%w: %s", err, first)
	}
	return string(printed), err
}

func spawn(_ context.Context, r request) (any, error) {
	if len(r.Args) == 0 {
		return nil, errors.New("no program was named")
	}
	return output(nil, r.Args...)
}

// holdThreads has that many at once. Go ends a process that is refused one, so this is a command.
func holdThreads(args []string) error {
	count, err := strconv.Atoi(strings.Join(args, " "))
	if err != nil {
		return errors.New("usage: probe threads COUNT")
	}
	var started sync.WaitGroup
	started.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			started.Done()
			time.Sleep(time.Hour)
		}()
	}
	started.Wait()
	return nil
}

// allocate touches that many bytes, and then gives them back.
func allocate(_ context.Context, r request) (any, error) {
	memory, err := syscall.Mmap(-1, 0, r.Size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
	return true, syscall.Munmap(memory)
}

// burn computes for that many milliseconds, and gives the share of one processor that it got.
func burn(_ context.Context, r request) (any, error) {
	used := func() time.Duration {
		var usage syscall.Rusage
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began, before := time.Now(), used()
	for time.Since(began) < time.Duration(r.Count)*time.Millisecond {
	}
	return (used() - before).Seconds() / time.Since(began).Seconds(), nil
}
