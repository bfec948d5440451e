package main

import (
	"context"
	"sync"
	"time"
)

// A tally is what one repeated request has come to since it was last read.
type tally struct {
	Requests int `json:"requests"`
	Failed   int `json:"failed"`
	// The longest time, in seconds, from a request that failed to the next answer.
	Gap   float64 `json:"gap"`
	Error string  `json:"error,omitempty"`

	failingSince time.Time
	stop         context.CancelFunc
}

const watchPause = 250 * time.Millisecond

var (
	tallies  = map[string]*tally{}
	tallying sync.Mutex
)

// watch makes r.Rounds the requests that are repeated. One that is known by its name goes on.
func watch(_ context.Context, r request) (any, error) {
	tallying.Lock()
	defer tallying.Unlock()
	for name, known := range tallies {
		if _, wanted := r.Rounds[name]; !wanted {
			known.stop()
			delete(tallies, name)
		}
	}
	for name, round := range r.Rounds {
		if tallies[name] == nil {
			running, stop := context.WithCancel(context.Background())
			tallies[name] = &tally{stop: stop}
			go tallies[name].keep(running, round)
		}
	}
	return true, nil
}

func (t *tally) keep(running context.Context, r request) {
	known := operations{"echo": sendEcho, "lookup": lookUp}
	for ; running.Err() == nil; time.Sleep(watchPause) {
		began := time.Now()
		failure := known.perform(r).Error
		tallying.Lock()
		t.Requests++
		if failure != "" && t.failingSince.IsZero() {
			t.failingSince = began
		}
		if !t.failingSince.IsZero() {
			t.Gap = max(t.Gap, time.Since(t.failingSince).Seconds())
		}
		if failure == "" {
			t.failingSince = time.Time{}
		} else {
			t.Failed, t.Error = t.Failed+1, failure
		}
		tallying.Unlock()
	}
}

// readTallies starts each anew. A gap that is still open goes on counting from its start.
func readTallies(context.Context, request) (any, error) {
	tallying.Lock()
	defer tallying.Unlock()
	read := map[string]tally{}
	for name, t := range tallies {
		read[name] = *t
		t.Requests, t.Failed, t.Gap, t.Error = 0, 0, 0, ""
	}
	return read, nil
}
