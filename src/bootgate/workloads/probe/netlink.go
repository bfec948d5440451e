package main

import (
	"encoding/binary"
	"slices"
	"syscall"
)

const acknowledged = syscall.NLM_F_REQUEST | syscall.NLM_F_ACK

func netlinkAttribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	header := binary.NativeEndian.AppendUint16(nil, uint16(4+len(value)))
	return slices.Concat(binary.NativeEndian.AppendUint16(header, kind), value, make([]byte, -len(value)&3))
}

func netlinkText(kind uint16, text string) []byte {
	return netlinkAttribute(kind, []byte(text+"\x00"))
}

// netfilterNumber is in network order, as netfilter wants its numbers.
func netfilterNumber(kind uint16, number uint32) []byte {
	return netlinkAttribute(kind, binary.BigEndian.AppendUint32(nil, number))
}

func netlinkMessage(kind, flags uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	header := syscall.NlMsghdr{Len: uint32(syscall.NLMSG_HDRLEN + len(body)), Type: kind, Flags: flags}
	return append(packed(header), body...)
}

func packed(value any) []byte {
	bytes, _ := binary.Append(nil, binary.NativeEndian, value)
	return bytes
}

// askNetlink gives the kernel's first objection to the messages.
func askNetlink(protocol int, messages ...[]byte) error {
	socket, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	kernel := &syscall.SockaddrNetlink{Family: syscall.AF_NETLINK}
	if err := syscall.Sendto(socket, slices.Concat(messages...), 0, kernel); err != nil {
		return err
	}
	// The kernel has done the work, and queued its answers, by the time that sending returns.
	for buffer := make([]byte, 1<<16); ; {
		size, _, err := syscall.Recvfrom(socket, buffer, syscall.MSG_DONTWAIT)
		if err == syscall.EAGAIN {
			return nil
		} else if err != nil {
			return err
		}
		answers, _ := syscall.ParseNetlinkMessage(buffer[:size])
		for _, answer := range answers {
			if answer.Header.Type != syscall.NLMSG_ERROR {
				continue
			}
			if code := -int32(binary.NativeEndian.Uint32(answer.Data)); code != 0 {
				return syscall.Errno(code)
			}
		}
	}
}
