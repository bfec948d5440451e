package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// serveChecks is the far end of the kubelet's network probes and hooks.
func serveChecks(httpPort, tcpPort int) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{name}", func(w http.ResponseWriter, r *http.Request) {
		if !check(r.PathValue("name")) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	routes.HandleFunc("POST /grpc.health.v1.Health/Check", answerHealthCheck)
	web := http.Server{Handler: routes, Protocols: new(http.Protocols)}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	listener, err := net.Listen("tcp", fmt.Sprintf(":%d", httpPort))
	if err != nil {
		return err
	}
	go web.Serve(listener)
	go listenUnlessFailing(tcpPort)
	return nil
}

// answerHealthCheck speaks just enough gRPC for a health check, named by its service field.
func answerHealthCheck(w http.ResponseWriter, r *http.Request) {
	const frameAndFieldHeader, serving, notServing = 7, 1, 2
	body, _ := io.ReadAll(r.Body)
	name, status := "grpc", byte(notServing)
	if len(body) > frameAndFieldHeader {
		name = string(body[frameAndFieldHeader:])
	}
	if check(name) {
		status = serving
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status")
	w.Write([]byte{0, 0, 0, 0, 2, 8, status})
	w.Header().Set("Grpc-Status", "0")
}

// A TCP probe can only be failed by closing its port.
func listenUnlessFailing(port int) {
	var listener net.Listener
	for ; ; time.Sleep(200 * time.Millisecond) {
		failing := switchedOn("fail-tcp")
		if failing && listener != nil {
			listener.Close()
			listener = nil
			record("tcp", "failed")
		} else if !failing && listener == nil {
			if listener, _ = net.Listen("tcp", fmt.Sprintf(":%d", port)); listener != nil {
				go acceptEach(listener, func(net.Conn) { record("tcp", "ok") })
			}
		}
	}
}
