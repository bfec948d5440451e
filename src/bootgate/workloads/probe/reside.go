package main

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The agent of a node that is reached through a privileged pod. It writes nothing to the node: its
// program stays in the pod's image, and the test pods' state in the pod's own volume.

const (
	// That volume is open under this number, in the agent and in all that it runs.
	stateDescriptor = 100
	// Longer than bootgate tries to connect again.
	answersKept = 2 * time.Minute
)

//go:embed *.go
var sources embed.FS

// sourceDigest tells bootgate whether an image from a registry holds the probe that it speaks to.
func sourceDigest() string {
	digest := sha256.New()
	files, _ := sources.ReadDir(".")
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), "_test.go") {
			content, _ := sources.ReadFile(file.Name())
			digest.Write(content)
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))[:16]
}

// lodge stays in the container, since `exec` joins the namespaces of a container's first process.
func lodge(args []string) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	child := exec.Command(self(), append([]string{"enter"}, args...)...)
	child.Stderr, child.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := child.Start(); err != nil {
		return err
	}
	go func() { child.Process.Signal(<-stop) }()
	return child.Wait()
}

// enter starts the probe again as `reside`, among the node's own mounts. Only one thread can move.
func enter(args []string) error {
	state, err := syscall.Open(stateFolder, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.Dup3(state, stateDescriptor, 0)
	}
	if err == nil {
		err = syscall.Unshare(syscall.CLONE_FS)
	}
	if err != nil {
		return err
	}
	for _, kind := range []string{"cgroup", "mnt"} {
		namespace, err := os.Open("/proc/1/ns/" + kind)
		if err != nil {
			return err
		}
		if _, _, failure := syscall.Syscall(sysSetns, namespace.Fd(), 0, 0); failure != 0 {
			return fmt.Errorf("entering the node's %s namespace: %w", kind, failure)
		}
		namespace.Close()
	}
	program := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	return syscall.Exec(program, append([]string{"probe", "reside"}, args...), append(os.Environ(), "BOOTGATE_PROBE="+program))
}

// reside answers requests until it is told to stop, and then removes the files that match its
// arguments. A connection may break with the kubelet, so a request that comes again is done once.
func reside(leftovers []string) error {
	socket := fmt.Sprintf("/proc/self/fd/%d/agent.sock", stateDescriptor)
	os.Remove(socket)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	var answers sync.Map
	go acceptEach(listener, func(conn net.Conn) {
		json.NewEncoder(conn).Encode(response{Result: map[string]string{"instance": instance, "source": sourceDigest()}})
		answerEach(conn, conn, func(r request) response {
			answer, _ := answers.LoadOrStore(r.ID, sync.OnceValue(func() response {
				defer time.AfterFunc(answersKept+r.limit(), func() { answers.Delete(r.ID) })
				return dispatch(r)
			}))
			return answer.(func() response)()
		})
	})
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	<-stop
	for _, pattern := range leftovers {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			os.Remove(path)
		}
	}
	return nil
}
