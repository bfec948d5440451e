package main

import (
	"context"
	"fmt"
	"time"
)

// A request is one line of JSON, to the agent or to a pod's control socket.
type request struct {
	ID      int     `json:"id"`
	Op      string  `json:"op"`
	Timeout float64 `json:"timeout"`
	// Socket makes the agent hand the request to the pod that listens there.
	Socket string `json:"socket,omitempty"`

	Command  string   `json:"command,omitempty"`
	Stdin    []byte   `json:"stdin,omitempty"`
	Path     string   `json:"path,omitempty"`
	Address  string   `json:"address,omitempty"`
	Protocol string   `json:"protocol,omitempty"`
	Nonce    string   `json:"nonce,omitempty"`
	Size     int      `json:"size,omitempty"`
	Name     string   `json:"name,omitempty"`
	Keep     string   `json:"keep,omitempty"`
	Code     int      `json:"code,omitempty"`
	Count    int      `json:"count,omitempty"`
	Mode     uint32   `json:"mode,omitempty"`
	Text     string   `json:"text,omitempty"`
	Family   string   `json:"family,omitempty"`
	Args     []string `json:"args,omitempty"`

	Rounds map[string]request `json:"rounds,omitempty"`
	Stock  map[string][]byte  `json:"stock,omitempty"`
}

// A response has a result or an error. Unasked marks an error that says nothing
// about the operation, because the pod that was to perform it could not be reached.
type response struct {
	ID      int    `json:"id"`
	Result  any    `json:"result,omitempty"`
	Error   string `json:"error,omitempty"`
	Unasked bool   `json:"unasked,omitempty"`
}

type operations map[string]func(context.Context, request) (any, error)

func (r request) limit() time.Duration {
	return time.Duration(r.Timeout * float64(time.Second))
}

func (known operations) perform(r request) response {
	operation := known[r.Op]
	if operation == nil {
		return response{ID: r.ID, Error: fmt.Sprintf("unknown operation %q", r.Op), Unasked: true}
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.limit())
	defer cancel()
	result, err := operation(ctx, r)
	if err != nil {
		return response{ID: r.ID, Error: err.Error()}
	}
	return response{ID: r.ID, Result: result}
}
