package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const outputLimit = 64 << 20

// What the probe does on request, on a node or in a pod.
var common = operations{
	"run": runCommand, "spawn": spawn, "echo": sendEcho, "lookup": lookUp, "api": askAPI, "get": getPage,
	"containers": listContainers, "sandboxes": listSandboxes, "try": try,
	"read": readFile, "write": writeFile, "stat": statFile, "list": listFolder, "link": readLink,
	"print": printLines, "allocate": allocate, "burn": burn,
	"open-registry": openRegistry, "stock-registry": stockRegistry, "close-registry": closeRegistry,
	"knock": knock, "survey": survey, "privileged": findPrivileged,
	"try-kernel": tryKernel, "kernel-log": readKernelLog,
}

// once answers one request on standard input.
func once([]string) error {
	var r request
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(common.perform(r))
}

// agent answers requests on standard input, many at a time, until that is closed.
func agent([]string) error { return answerEach(os.Stdin, os.Stdout, dispatch) }

func dispatch(r request) response {
	if r.Socket != "" {
		return askPod(r)
	}
	return common.perform(r)
}

func answerEach(from io.Reader, to io.Writer, perform func(request) response) error {
	input, output := json.NewDecoder(from), json.NewEncoder(to)
	var writing sync.Mutex
	for {
		var r request
		if err := input.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			answer := perform(r)
			writing.Lock()
			defer writing.Unlock()
			output.Encode(answer)
		}()
	}
}

func askPod(r request) response {
	var answer response
	conn, err := net.DialTimeout("unix", r.Socket, r.limit())
	if err == nil {
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(r.limit() + 5*time.Second))
		if err = json.NewEncoder(conn).Encode(r); err == nil {
			err = json.NewDecoder(conn).Decode(&answer)
		}
	}
	if err != nil {
		return response{ID: r.ID, Error: err.Error(), Unasked: true}
	}
	return answer
}

// limitedBuffer drops what is past the limit, so that a runaway command cannot fill memory.
type limitedBuffer struct {
	kept bytes.Buffer
	cut  bool
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	room := min(len(data), outputLimit-b.kept.Len())
	b.kept.Write(data[:room])
	b.cut = b.cut || room < len(data)
	return len(data), nil
}

func runCommand(ctx context.Context, r request) (any, error) {
	var stdout, stderr limitedBuffer
	command := exec.CommandContext(ctx, "/bin/sh", "-c", r.Command)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(r.Stdin), &stdout, &stderr
	command.Env = append(os.Environ(), "LC_ALL=C",
		"PATH="+os.Getenv("PATH")+":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	// A daemon that the command started may keep its output open.
	command.WaitDelay = 5 * time.Second
	err := command.Run()
	if command.ProcessState == nil {
		return nil, err
	}
	if ctx.Err() != nil && !command.ProcessState.Exited() {
		return nil, errors.New("it was still running at its deadline, and was killed")
	}
	if stdout.cut || stderr.cut {
		return nil, errors.New("it printed more than 64 MiB")
	}
	return map[string]any{
		"code":   command.ProcessState.ExitCode(),
		"stdout": stdout.kept.Bytes(),
		"stderr": stderr.kept.Bytes(),
	}, nil
}
