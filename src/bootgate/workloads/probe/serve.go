package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type server struct {
	reply string
	exit  chan int
}

// serve is a test pod's workload: it echoes, obeys its control socket and keeps a journal.
func serve(args []string) error {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	port := flags.Int("port", 0, "echo on this TCP and UDP port and the next, and take checks on the two after")
	reply := flags.String("reply", "", "what to put in every echo")
	linger := flags.Duration("linger", 0, "how long to go on after SIGTERM")
	checks := flags.Bool("checks", false, "serve the kubelet's HTTP, gRPC and TCP probes and hooks")
	flags.Parse(args)

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGINT)
	s := server{reply: *reply, exit: make(chan int, 1)}
	// First, since a test may give an order as soon as it sees the start.
	if err := s.obey(statePath(containerName + ".sock")); err != nil {
		return err
	}
	record("start", *reply)
	fmt.Printf("%s of %s has started as %s\n", containerName, podName, instance)
	go repeatInput()
	if err := noticeOtherCopy(); err != nil {
		return err
	}
	if *port != 0 {
		for _, echoPort := range []int{*port, *port + 1} {
			if err := s.echoOn(echoPort); err != nil {
				return err
			}
		}
	}
	if *checks {
		if err := serveChecks(*port+2, *port+3); err != nil {
			return err
		}
	}
	code := 0
	select {
	case received := <-stop:
		record("signal", received.String())
		select {
		case <-time.After(*linger):
		case code = <-s.exit:
		}
	case code = <-s.exit:
	}
	record("exit", fmt.Sprint(code))
	os.Exit(code)
	return nil
}

// noticeOtherCopy takes a lock that the kernel frees only when its holder is dead,
// so finding it taken proves that two copies of this container ran at one moment.
func noticeOtherCopy() error {
	lock, err := syscall.Open(statePath(containerName+".lock"), syscall.O_CREAT|syscall.O_RDWR, 0o644)
	if err != nil {
		return fmt.Errorf("opening the lock in %s: %w", stateFolder, err)
	}
	if syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		record("overlap", "another copy is still running")
		go syscall.Flock(lock, syscall.LOCK_EX)
	}
	return nil
}

func (s server) answer(received echo, client net.Addr) echo {
	received.Pod, received.Reply, received.Instance = podName, s.reply, instance
	received.Client, _, _ = net.SplitHostPort(client.String())
	return received
}

func (s server) echoOn(port int) error {
	stream, err := net.Listen("tcp", fmt.Sprintf(":%d", port))
	if err != nil {
		return err
	}
	datagrams, err := listenUDP(ipv4, port)
	if err != nil {
		return err
	}
	go acceptEach(stream, func(conn net.Conn) {
		// A client may keep its connection for more.
		for questions, received := json.NewDecoder(conn), (echo{}); questions.Decode(&received) == nil; received = (echo{}) {
			json.NewEncoder(conn).Encode(s.answer(received, conn.RemoteAddr()))
		}
	})
	go s.echoDatagrams(ipv4, datagrams)
	// A kernel may have no IPv6.
	if datagrams, err := listenUDP(ipv6, port); err == nil {
		go s.echoDatagrams(ipv6, datagrams)
	}
	return nil
}

func (s server) echoDatagrams(f family, datagrams *net.UDPConn) {
	buffer, arrival := make([]byte, 1<<16), make([]byte, 64)
	for {
		var received echo
		size, arrivalSize, _, client, err := datagrams.ReadMsgUDP(buffer, arrival)
		if err == nil && json.Unmarshal(buffer[:size], &received) == nil {
			answer, _ := json.Marshal(s.answer(received, client))
			datagrams.WriteMsgUDP(answer, f.fromAddressOf(arrival[:arrivalSize]), client)
		}
	}
}

func (s server) obey(path string) error {
	known := operations{"self": s.describe, "exit": s.leave, "watch": watch, "tally": readTallies}
	maps.Copy(known, common)
	os.Remove(path)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	go acceptEach(listener, func(conn net.Conn) {
		var r request
		if json.NewDecoder(conn).Decode(&r) == nil {
			json.NewEncoder(conn).Encode(known.perform(r))
		}
	})
	return nil
}

func (s server) describe(context.Context, request) (any, error) {
	all, err := net.InterfaceAddrs()
	addresses := []string{}
	for _, wantIPv4 := range []bool{true, false} {
		for _, address := range all {
			network, ok := address.(*net.IPNet)
			if !ok || network.IP.IsLoopback() || (network.IP.To4() != nil) != wantIPv4 {
				continue
			}
			if wantIPv4 || network.IP.IsGlobalUnicast() {
				addresses = append(addresses, network.IP.String())
			}
		}
	}
	resolver, _ := os.ReadFile("/etc/resolv.conf")
	hostname, _ := os.Hostname()
	return map[string]any{
		"instance": instance, "reply": s.reply, "addresses": addresses,
		"resolver": string(resolver), "hostname": hostname, "environment": os.Environ(),
	}, err
}

func (s server) leave(_ context.Context, r request) (any, error) {
	// Late enough for the response to get out first.
	time.AfterFunc(200*time.Millisecond, func() { s.exit <- r.Code })
	return instance, nil
}

func acceptEach(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}
