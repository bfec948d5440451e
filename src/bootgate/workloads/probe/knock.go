package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// What a knock gives if no page came. Otherwise it gives the HTTP status.
const unreachable, turnedAway, connected = 0, 1, 2

// knock asks for a page, or connects to a Unix socket, with no credentials. It keeps no content.
func knock(ctx context.Context, r request) (any, error) {
	if r.Name == "nobody" {
		return knockAsNobody(ctx, r)
	}
	if r.Path != "" {
		if err := connect(r); errors.Is(err, os.ErrPermission) {
			return turnedAway, nil
		} else if err != nil {
			return unreachable, nil
		}
		return connected, nil
	}
	// The kernel accepts a connection however busy the server is, so a third of the time will do.
	dialer := net.Dialer{Timeout: min(r.limit()/3, 3*time.Second)}
	transport := http.Transport{
		DialContext:       dialer.DialContext,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}
	if r.Protocol == "grpc" {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	question, err := http.NewRequestWithContext(ctx, "GET", r.Address, nil)
	if err != nil {
		return nil, err
	}
	answer, err := transport.RoundTrip(question)
	var failed *net.OpError
	switch {
	case err == nil:
		return answer.StatusCode, answer.Body.Close()
	case ctx.Err() != nil:
		return nil, err
	case errors.As(err, &failed) && failed.Op == "dial":
		return unreachable, nil
	}
	return turnedAway, nil
}

func knockAsNobody(ctx context.Context, r request) (any, error) {
	r.Name = ""
	question, _ := json.Marshal(r)
	// By this name, a folder that only root may enter is not in the way.
	child := exec.CommandContext(ctx, "/proc/self/exe", "once")
	child.Stdin, child.Dir = bytes.NewReader(question), "/"
	child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	printed, err := child.Output()
	if err != nil {
		return nil, err
	}
	var answer response
	if err = json.Unmarshal(printed, &answer); err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer.Result, err
}
