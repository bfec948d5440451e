package main

import (
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"unsafe"
)

const (
	creating     = acknowledged | syscall.NLM_F_CREATE
	loopbackLink = 1
)

var networkTrials = map[string]func() error{
	"ipv6": trySocket(syscall.AF_INET6, syscall.SOCK_STREAM, 0),
	"sctp": trySocket(syscall.AF_INET, syscall.SOCK_STREAM, syscall.IPPROTO_SCTP),
	"xfrm": trySocket(syscall.AF_NETLINK, syscall.SOCK_RAW, syscall.NETLINK_XFRM),
	"conntrack": func() error {
		const statistics = 1<<8 | 5
		return askNetfilter(statistics, syscall.AF_INET)
	},
}

func trySocket(domain, kind, protocol int) func() error {
	return func() error { return openSocket(domain, kind, protocol)(request{}) }
}

func askNetfilter(kind uint16, family byte, attributes ...[]byte) error {
	message := netlinkMessage(kind, acknowledged, []byte{family, 0, 0, 0}, slices.Concat(attributes...))
	return askNetlink(syscall.NETLINK_NETFILTER, message)
}

// askLegacy speaks as iptables-legacy does. Each of its questions starts with a name.
func askLegacy(family, level, option int, name string, size uint32) error {
	socket, err := syscall.Socket(family, syscall.SOCK_RAW|syscall.SOCK_CLOEXEC, syscall.IPPROTO_RAW)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	question := make([]byte, size)
	copy(question, name)
	ask := func() syscall.Errno {
		_, _, failure := syscall.Syscall6(syscall.SYS_GETSOCKOPT, uintptr(socket), uintptr(level), uintptr(option),
			uintptr(unsafe.Pointer(&question[0])), uintptr(unsafe.Pointer(&size)), 0)
		return failure
	}
	failure := ask()
	if failure == syscall.ENOPROTOOPT {
		// The kernel does not ask for this module, so iptables runs the kernel's loader itself.
		loader, _ := os.ReadFile("/proc/sys/kernel/modprobe")
		module := map[int]string{syscall.AF_INET: "ip_tables", syscall.AF_INET6: "ip6_tables"}[family]
		exec.Command(strings.TrimSpace(string(loader)), module).Run()
		failure = ask()
	}
	if failure != 0 {
		return failure
	}
	return nil
}

// iptables tries "match.NAME" and "target.NAME" with either back end, "legacy.TABLE", and "nft".
func iptables(family, level, matchOption int) func(string) error {
	const compat, tableOption, tableSize, revisionSize = 11 << 8, 64, 84, 30
	return func(trial string) error {
		kind, name, _ := strings.Cut(trial, ".")
		if kind == "legacy" {
			return askLegacy(family, level, tableOption, name, tableSize)
		}
		isTarget := slices.Index([]string{"match", "target"}, kind)
		if kind == "nft" {
			name, isTarget = "standard", 1
		} else if isTarget < 0 {
			return errNoSuchTrial
		}
		err := askNetfilter(compat, byte(family), netlinkText(1, name), netfilterNumber(2, 0), netfilterNumber(3, uint32(isTarget)))
		if kind == "nft" {
			return unless(err, syscall.EINVAL)
		} else if err == syscall.EINVAL {
			err = askLegacy(family, level, matchOption+isTarget, name, revisionSize)
		}
		// It is there, in revisions other than 0.
		if err == syscall.EPROTONOSUPPORT {
			return nil
		}
		return err
	}
}

// nftables tries "nat-chain", or a rule with the expression of that name.
func nftables(family byte) func(string) error {
	const begin, end, subsystem, newTable, newChain, newRule, postrouting = 16, 17, 10, 0, 3, 6, 4
	change := func(kind uint16, attributes ...[]byte) error {
		edge := []byte{0, 0, 0, subsystem}
		body := slices.Concat([]byte{family, 0, 0, 0}, netlinkText(1, "trial"), slices.Concat(attributes...))
		return askNetlink(syscall.NETLINK_NETFILTER, netlinkMessage(begin, syscall.NLM_F_REQUEST, edge),
			netlinkMessage(subsystem<<8|kind, creating, body), netlinkMessage(end, syscall.NLM_F_REQUEST, edge))
	}
	return func(name string) error {
		if err := change(newTable); err != nil {
			return err
		}
		if name == "nat-chain" {
			hook := netlinkAttribute(4, netfilterNumber(1, postrouting), netfilterNumber(2, 100))
			return change(newChain, netlinkText(3, "nat"), hook, netlinkText(7, "nat"))
		}
		if err := change(newChain, netlinkText(3, "rules")); err != nil {
			return err
		}
		expressions := netlinkAttribute(4, netlinkAttribute(1, netlinkText(1, name)))
		return unless(change(newRule, netlinkText(2, "rules"), expressions), syscall.ENOENT)
	}
}

func findSetType(name string) error {
	const setType, protocol = 6<<8 | 13, 6
	return askNetfilter(setType, syscall.AF_INET,
		netlinkAttribute(1, []byte{protocol}), netlinkText(3, name), netlinkAttribute(5, []byte{syscall.AF_INET}))
}

// scheduleWith adds a virtual service. Only asking for IPVS by name loads it.
func scheduleWith(scheduler string) error {
	const controller, getFamily, addService = 16, 3, 1154
	question := netlinkMessage(controller, acknowledged, []byte{getFamily, 1, 0, 0}, netlinkText(2, "IPVS"))
	if err := askNetlink(syscall.NETLINK_GENERIC, question); err != nil {
		return err
	}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	service := struct {
		protocol, _, _, mark uint32
		scheduler            [16]byte
		_                    [3]uint32
	}{protocol: syscall.IPPROTO_TCP, mark: crc32.ChecksumIEEE([]byte(scheduler))}
	copy(service.scheduler[:], scheduler)
	return syscall.SetsockoptString(socket, syscall.SOL_IP, addService, string(packed(service)))
}

func makeLink(kind string) error {
	about := netlinkAttribute(syscall.IFLA_LINKINFO, netlinkText(1, kind))
	message := netlinkMessage(syscall.RTM_NEWLINK, creating, packed(syscall.IfInfomsg{}), about)
	return unless(askNetlink(syscall.NETLINK_ROUTE, message), syscall.EOPNOTSUPP)
}

type trafficControl struct{ _, link, handle, parent, info uint32 }

func controlTraffic(action uint16, place trafficControl, kind string) error {
	place.link = loopbackLink
	return askNetlink(syscall.NETLINK_ROUTE, netlinkMessage(action, creating|syscall.NLM_F_REPLACE, packed(place), netlinkText(1, kind)))
}

func addQdisc(kind string) error {
	place := trafficControl{parent: 0xffffffff}
	if kind == "clsact" {
		place = trafficControl{handle: 0xffff0000, parent: 0xfffffff1}
	}
	return controlTraffic(syscall.RTM_NEWQDISC, place, kind)
}

func addFilter(kind string) error {
	const ingress, anyProtocol = 0xfffffff2, 0x0300
	if err := unless(addQdisc("clsact"), syscall.ENOENT); err != nil {
		return err
	}
	return unless(controlTraffic(syscall.RTM_NEWTFILTER, trafficControl{parent: ingress, info: anyProtocol}, kind), syscall.ENOENT)
}
