package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

const (
	scratchFile = "/scratch/kept"
	tokenFile   = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// stand serves, and repeats the requests in its rounds file once a second for as long as it runs.
// It notes only changes, and logs nothing more, so that its log is as idle as a quiet program's.
func stand(args []string) error {
	var rounds map[string]request
	listed, err := os.ReadFile(statePath("rounds"))
	if err == nil {
		err = json.Unmarshal(listed, &rounds)
	}
	if err == nil {
		err = os.WriteFile(scratchFile, []byte(instance), 0o644)
	}
	if err != nil {
		return err
	}
	for name, r := range rounds {
		go repeat(name, r)
	}
	return serve(args)
}

func repeat(name string, r request) {
	known := operations{"echo": sendEcho, "lookup": lookUp, "files": findOwnFiles}
	for last := ""; ; time.Sleep(time.Second) {
		answer, state := known.perform(r), "works"
		if answer.Error != "" {
			state = "fails"
		}
		if state != last {
			record(state+" "+name, answer.Error)
		}
		last = state
	}
}

func findOwnFiles(context.Context, request) (any, error) {
	for _, path := range []string{scratchFile, tokenFile} {
		if content, err := os.ReadFile(path); err != nil {
			return nil, err
		} else if len(content) == 0 {
			return nil, fmt.Errorf("%s was emptied", path)
		}
	}
	return true, nil
}
