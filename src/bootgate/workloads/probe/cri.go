package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Waits list containers several times a second, and starting crictl for each look would cost more
// than the cluster under test. So these two calls of the CRI are made here.

const grpcUnimplemented = "12"

var containerStates = map[uint64]string{0: "created", 1: "running", 2: "exited", 3: "unknown"}

func listContainers(ctx context.Context, r request) (any, error) {
	return list(ctx, r.Path, "ListContainers", ownPodsOnly(4), func(item message) map[string]any {
		metadata, labels := item.child(3), item.labels(8)
		return map[string]any{
			"id":        item.text(1),
			"sandbox":   item.text(2),
			"name":      metadata.text(1),
			"attempt":   metadata.numbers[2],
			"image":     item.text(5),
			"state":     containerStates[item.numbers[6]],
			"created":   float64(item.numbers[7]) / 1e9,
			"pod":       labels["io.kubernetes.pod.name"],
			"namespace": labels["io.kubernetes.pod.namespace"],
			"uid":       labels["io.kubernetes.pod.uid"],
		}
	})
}

func listSandboxes(ctx context.Context, r request) (any, error) {
	return list(ctx, r.Path, "ListPodSandbox", ownPodsOnly(3), func(item message) map[string]any {
		metadata := item.child(2)
		return map[string]any{
			"id":        item.text(1),
			"pod":       metadata.text(1),
			"uid":       metadata.text(2),
			"namespace": metadata.text(3),
			"live":      item.numbers[3] == 0,
			"created":   float64(item.numbers[4]) / 1e9,
		}
	})
}

func list(ctx context.Context, socket, method string, question []byte, describe func(message) map[string]any) (any, error) {
	answer, err := callEitherVersion(ctx, socket, "RuntimeService/"+method, question)
	if err != nil {
		return nil, err
	}
	listing := parse(answer, &err)
	items := []map[string]any{}
	for _, item := range listing.chunks[1] {
		items = append(items, describe(parse(item, &err)))
	}
	return items, err
}

func callEitherVersion(ctx context.Context, socket, method string, question []byte) ([]byte, error) {
	answer, status, err := callSocket(ctx, socket, "runtime.v1."+method, question)
	if status == grpcUnimplemented {
		// containerd before 1.6 has the same messages under an older name.
		if older, _, failed := callSocket(ctx, socket, "runtime.v1alpha2."+method, question); failed == nil {
			return older, nil
		}
	}
	return answer, err
}

// callSocket makes a gRPC call on a connection of its own.
func callSocket(ctx context.Context, socket, method string, question []byte) (answer []byte, status string, err error) {
	transport := &http.Transport{
		Protocols: new(http.Protocols),
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
		DisableKeepAlives: true,
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	const header = 5
	call, err := http.NewRequestWithContext(ctx, "POST", "http://localhost/"+method, bytes.NewReader(framed(question)))
	if err != nil {
		return nil, "", err
	}
	call.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	reply, err := transport.RoundTrip(call)
	if err != nil {
		return nil, "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, outputLimit))
	if err != nil {
		return nil, "", err
	}
	outcome := reply.Trailer
	if outcome.Get("Grpc-Status") == "" {
		outcome = reply.Header
	}
	if status = outcome.Get("Grpc-Status"); status != "0" {
		return nil, status, fmt.Errorf("%s: code %q: %s", method, status, outcome.Get("Grpc-Message"))
	}
	if len(body) < header || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-header {
		return nil, status, errors.New(method + ": the answer is not one whole message")
	}
	return body[header:], status, nil
}

// framed puts one byte of flags and four of length before a message.
func framed(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(content))), content...)
}
