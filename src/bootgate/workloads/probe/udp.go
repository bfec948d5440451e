package main

import (
	"net"
	"syscall"
)

// listenUDP is told at which address each datagram arrived. A node has several, and a client
// takes an answer only from the one that it asked.
func listenUDP(port int) (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{Port: port})
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	raw.Control(func(socket uintptr) {
		err = syscall.SetsockoptInt(int(socket), syscall.IPPROTO_IP, syscall.IP_PKTINFO, 1)
	})
	return conn, err
}

// fromAddressOf keeps the arrival's address, and clears its interface so that routes still apply.
func fromAddressOf(arrival []byte) []byte {
	const interfaceIndexSize = 4
	if start := syscall.CmsgLen(0); len(arrival) >= start+interfaceIndexSize {
		clear(arrival[start : start+interfaceIndexSize])
	}
	return arrival
}
