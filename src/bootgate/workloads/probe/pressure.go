package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The most that one pod takes in all, and for how long, whatever it is asked for.
var (
	mostHeld = map[string]int{"memory": 4224 << 20, "disk": 1 << 30, "threads": 1000}
	held     = map[string]int{}
	holding  sync.Mutex
)

const (
	longestHold = 30 * time.Minute
	tmpfsMagic  = 0x01021994
)

func init() {
	common["hold"], common["count-tasks"] = hold, countTasks
}

// hold takes that much more of a resource, until the container ends.
func hold(_ context.Context, r request) (any, error) {
	holding.Lock()
	defer holding.Unlock()
	if podName == "" || r.Size <= 0 || r.Size > mostHeld[r.Name]-held[r.Name] {
		return nil, fmt.Errorf("only a pod takes %s, and at most %d in all", r.Name, mostHeld[r.Name])
	}
	held[r.Name] += r.Size
	time.AfterFunc(longestHold, func() { os.Exit(1) })
	switch r.Name {
	case "memory":
		flags := syscall.MAP_PRIVATE | syscall.MAP_ANON
		memory, err := syscall.Mmap(-1, 0, r.Size, syscall.PROT_READ|syscall.PROT_WRITE, flags)
		for at := 0; at < len(memory); at += os.Getpagesize() {
			memory[at] = 1
		}
		return r.Size, os.NewSyscallError("mmap", err)
	case "disk":
		return r.Size, fillTmpfs(r.Path, r.Size)
	}
	var started sync.WaitGroup
	started.Add(r.Size)
	for range r.Size {
		go func() {
			runtime.LockOSThread()
			started.Done()
			time.Sleep(longestHold)
		}()
	}
	started.Wait()
	return r.Size, nil
}

// fillTmpfs refuses any other file system, since that may be the host's disk.
func fillTmpfs(path string, size int) error {
	var about syscall.Statfs_t
	if err := syscall.Statfs(filepath.Dir(path), &about); err != nil || about.Type != tmpfsMagic {
		return errors.Join(fmt.Errorf("%s is not on a tmpfs", path), err)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("fallocate", syscall.Fallocate(int(file.Fd()), 0, 0, int64(size)))
}

// countTasks keeps a cgroup's number of tasks in a file like /proc/loadavg, until that is removed.
func countTasks(_ context.Context, r request) (any, error) {
	view, err := os.OpenFile(r.Name, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	go func() {
		defer view.Close()
		var about syscall.Stat_t
		for syscall.Fstat(int(view.Fd()), &about) == nil && about.Nlink > 0 {
			if count, err := os.ReadFile(r.Path); err == nil {
				// In place and at one length, so that no reader finds it empty.
				view.WriteAt(fmt.Appendf(nil, "0.00 0.00 0.00 1/%-8s 1\n", strings.TrimSpace(string(count))), 0)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}()
	return true, nil
}
