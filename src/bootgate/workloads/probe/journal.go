package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// The state folder is on the node, so it outlives every container and needs no API server.
const stateFolder = "/state"

var (
	podName       = os.Getenv("PROBE_POD")
	containerName = os.Getenv("PROBE_CONTAINER")
	instance      = rand.Text()[:8]
)

func statePath(name string) string { return filepath.Join(stateFolder, name) }

// record appends one line to the pod's journal, which all of its containers share.
func record(event, detail string) {
	line, _ := json.Marshal(map[string]any{
		"time":      float64(time.Now().UnixMicro()) / 1e6,
		"container": containerName,
		"instance":  instance,
		"event":     event,
		"detail":    detail,
	})
	journal, err := os.OpenFile(statePath("journal"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		defer journal.Close()
		_, err = journal.Write(append(line, '\n'))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
	}
}

func switchedOn(name string) bool {
	_, err := os.Stat(statePath(name))
	return err == nil
}

// check records a probe or hook, and fails it while the harness has set its fail- switch.
func check(name string) bool {
	if switchedOn("fail-" + name) {
		record(name, "failed")
		return false
	}
	record(name, "ok")
	return true
}

// note is the command of exec probes, exec hooks and init containers.
// It does not finish while the harness has set its block- switch.
func note(args []string) error {
	flags := flag.NewFlagSet("note", flag.ExitOnError)
	takes := flags.Duration("takes", 0, "how long to work before finishing")
	flags.Parse(args)
	if flags.NArg() != 1 {
		return errors.New("usage: probe note [-takes DURATION] NAME")
	}
	name := flags.Arg(0)
	if *takes > 0 || switchedOn("block-"+name) {
		record(name+"-begun", "")
	}
	time.Sleep(*takes)
	for switchedOn("block-" + name) {
		time.Sleep(100 * time.Millisecond)
	}
	if !check(name) {
		return errors.New(name + " is switched to fail")
	}
	return nil
}
