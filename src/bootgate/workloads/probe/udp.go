package main

import (
	"net"
	"syscall"
)

// A family says how a socket learns where a datagram arrived, and where in that note the
// interface's index is.
type family struct {
	network       string
	level, option int
	indexAt       int
}

var (
	ipv4 = family{"udp4", syscall.IPPROTO_IP, syscall.IP_PKTINFO, 0}
	ipv6 = family{"udp6", syscall.IPPROTO_IPV6, syscall.IPV6_RECVPKTINFO, net.IPv6len}
)

// listenUDP is told at which address each datagram arrived. A node has several, and a client
// takes an answer only from the one that it asked.
func listenUDP(f family, port int) (*net.UDPConn, error) {
	conn, err := net.ListenUDP(f.network, &net.UDPAddr{Port: port})
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	raw.Control(func(socket uintptr) { err = syscall.SetsockoptInt(int(socket), f.level, f.option, 1) })
	return conn, err
}

// fromAddressOf keeps the arrival's address, and clears its interface so that routes still apply.
func (f family) fromAddressOf(arrival []byte) []byte {
	const interfaceIndexSize = 4
	if start := syscall.CmsgLen(0) + f.indexAt; len(arrival) >= start+interfaceIndexSize {
		clear(arrival[start : start+interfaceIndexSize])
	}
	return arrival
}
