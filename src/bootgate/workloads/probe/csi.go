package main

import (
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// storageDriver is the node's half of a CSI driver, and then serves as any probe does. Each of its
// volumes is a tmpfs with one file, `volume`, that holds the driver's name.
func storageDriver(args []string) error {
	flags := flag.NewFlagSet("csi", flag.ExitOnError)
	name := flags.String("name", "", "the driver's name")
	socket := flags.String("socket", "", "where to listen, in the folder that the kubelet watches")
	flags.Parse(args)

	calls := map[string]func(message) ([]byte, error){
		"GetInfo": func(message) ([]byte, error) {
			// With no endpoint, the kubelet goes on with this socket.
			return append(append(field(1, "CSIPlugin"), field(2, *name)...), field(4, "1.0.0")...), nil
		},
		"NotifyRegistrationStatus": func(m message) ([]byte, error) {
			if m.numbers[1] == 1 {
				record("registered", "")
			} else {
				record("refused", m.text(2))
			}
			return nil, nil
		},
		"NodeGetInfo":         func(message) ([]byte, error) { return field(1, podName), nil },
		"NodeGetCapabilities": func(message) ([]byte, error) { return nil, nil },
		"NodePublishVolume":   func(m message) ([]byte, error) { return nil, publish(m.text(4), *name) },
		"NodeUnpublishVolume": func(m message) ([]byte, error) { return nil, unpublish(m.text(2)) },
	}
	os.Remove(*socket)
	listener, err := net.Listen("unix", *socket)
	if err != nil {
		return err
	}
	web := http.Server{Handler: grpcHandler(calls), Protocols: new(http.Protocols)}
	web.Protocols.SetUnencryptedHTTP2(true)
	go web.Serve(listener)
	return serve(nil)
}

func publish(target, content string) error {
	file := filepath.Join(target, "volume")
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	if err := os.MkdirAll(target, 0o750); err != nil {
		return err
	}
	if err := syscall.Mount("probe", target, "tmpfs", 0, "size=8m"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	record("published", target)
	return os.WriteFile(file, []byte(content), 0o644)
}

func unpublish(target string) error {
	err := syscall.Unmount(target, 0)
	if err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENOENT) {
		return os.NewSyscallError("umount", err)
	}
	record("unpublished", target)
	return os.RemoveAll(target)
}

func grpcHandler(calls map[string]func(message) ([]byte, error)) http.HandlerFunc {
	const header, internal = 5, "13"
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		call := calls[path.Base(r.URL.Path)]
		body, err := io.ReadAll(r.Body)
		if call == nil || len(body) < header {
			w.Header().Set("Grpc-Status", grpcUnimplemented)
			return
		}
		var answer []byte
		if question := parse(body[header:], &err); err == nil {
			answer, err = call(question)
		}
		if err != nil {
			w.Header().Set("Grpc-Status", internal)
			w.Header().Set("Grpc-Message", err.Error())
			return
		}
		w.Header().Set("Trailer", "Grpc-Status")
		w.Write(framed(answer))
		w.Header().Set("Grpc-Status", "0")
	}
}
