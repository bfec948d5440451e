package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"
)

// pipe joins standard input and output to a TCP address or a Unix socket, until either side closes.
func pipe(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: probe pipe HOST:PORT|PATH")
	}
	network := "tcp"
	if filepath.IsAbs(args[0]) {
		network = "unix"
	}
	conn, err := net.DialTimeout(network, args[0], 5*time.Second)
	if err != nil {
		return err
	}
	closed := make(chan error, 2)
	go func() { _, err := io.Copy(conn, os.Stdin); closed <- err }()
	go func() { _, err := io.Copy(os.Stdout, conn); closed <- err }()
	return <-closed
}
