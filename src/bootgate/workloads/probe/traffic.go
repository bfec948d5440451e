package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"
)

// An echo goes to a server with a nonce and padding, and comes back with the rest filled in.
type echo struct {
	Nonce    string `json:"nonce"`
	Padding  string `json:"padding,omitempty"`
	Pod      string `json:"pod,omitempty"`
	Reply    string `json:"reply,omitempty"`
	Instance string `json:"instance,omitempty"`
	Client   string `json:"client,omitempty"`
}

func sendEcho(ctx context.Context, r request) (any, error) {
	deadline, _ := ctx.Deadline()
	conn, err := dial(ctx, r, r.Address, deadline)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn.SetDeadline(deadline)
	sent := echo{Nonce: r.Nonce, Padding: strings.Repeat("x", r.Size)}
	if err := json.NewEncoder(conn).Encode(sent); err != nil {
		return nil, err
	}
	var received echo
	if r.Protocol == "udp" {
		// A kept socket may still hold late answers to earlier questions.
		for err == nil && received.Nonce != sent.Nonce {
			err = readDatagram(conn, &received)
		}
	} else {
		err = json.NewDecoder(conn).Decode(&received)
	}
	if err != nil {
		return nil, err
	}
	if received.Padding != sent.Padding {
		return nil, fmt.Errorf("sent %d bytes, and %d came back", r.Size, len(received.Padding))
	}
	received.Padding = ""
	return received, nil
}

func readDatagram(conn net.Conn, into *echo) error {
	buffer := make([]byte, 1<<16)
	size, err := conn.Read(buffer)
	if err != nil {
		return err
	}
	return json.Unmarshal(buffer[:size], into)
}

// A keptSocket outlives its request, as the socket of a caching resolver or a proxy does.
type keptSocket struct {
	*net.UDPConn
	requestEnds time.Time
}

func (keptSocket) Close() error { return nil }

// Go's resolver reads on after its caller has given up, and would take the next request's answer.
func (s keptSocket) SetDeadline(time.Time) error { return s.UDPConn.SetDeadline(s.requestEnds) }

// A keptStream is a TCP connection that outlives its request.
type keptStream struct{ net.Conn }

func (keptStream) Close() error { return nil }

var keptSockets sync.Map

func dial(ctx context.Context, r request, address string, ends time.Time) (net.Conn, error) {
	if !time.Now().Before(ends) {
		return nil, os.ErrDeadlineExceeded
	}
	if kept, found := keptSockets.Load(r.Keep); found {
		if stream, isStream := kept.(keptStream); isStream {
			return stream, nil
		}
		return keptSocket{kept.(*net.UDPConn), ends}, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, r.Protocol, address)
	if udp, isUDP := conn.(*net.UDPConn); isUDP && r.Keep != "" {
		kept, _ := keptSockets.LoadOrStore(r.Keep, udp)
		return keptSocket{kept.(*net.UDPConn), ends}, nil
	}
	// Only echoes: a resolver that keeps its UDP socket opens a new TCP connection each time.
	if err == nil && r.Keep != "" && r.Op == "echo" {
		keptSockets.Store(r.Keep, keptStream{conn})
		return keptStream{conn}, nil
	}
	return conn, err
}

// lookUp resolves a name through this pod's resolv.conf, or at the given server.
func lookUp(ctx context.Context, r request) (any, error) {
	deadline, _ := ctx.Deadline()
	connect := func(ctx context.Context, _, server string) (net.Conn, error) {
		return dial(ctx, r, cmp.Or(r.Address, server), deadline)
	}
	resolver := net.Resolver{PreferGo: true, Dial: connect}
	return resolver.LookupIP(ctx, cmp.Or(r.Family, "ip4"), r.Name)
}
