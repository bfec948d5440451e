package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// What a knock gives if no page came. Otherwise it gives the HTTP status.
const unreachable, turnedAway, connected = 0, 1, 2

// knock asks for a page, or connects to a Unix socket, with no credentials. It keeps no content.
func knock(ctx context.Context, r request) (any, error) {
	if r.Name == "nobody" {
		return knockAsNobody(ctx, r)
	}
	if r.Path != "" {
		if err := connect(r); errors.Is(err, os.ErrPermission) {
			return turnedAway, nil
		} else if err != nil {
			return unreachable, nil
		}
		return connected, nil
	}
	// The kernel accepts a connection however busy the server is, so a third of the time will do.
	dialer := net.Dialer{Timeout: min(r.limit()/3, 3*time.Second)}
	transport := http.Transport{
		DialContext:       dialer.DialContext,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}
	if r.Protocol == "grpc" {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	question, err := http.NewRequestWithContext(ctx, "GET", r.Address, nil)
	if err != nil {
		return nil, err
	}
	answer, err := transport.RoundTrip(question)
	var failed *net.OpError
	switch {
	case err == nil:
		return answer.StatusCode, answer.Body.Close()
	case ctx.Err() != nil:
		return nil, err
	case errors.As(err, &failed) && failed.Op == "dial":
		return unreachable, nil
	}
	return turnedAway, nil
}

func knockAsNobody(ctx context.Context, r request) (any, error) {
	r.Name = ""
	question, _ := json.Marshal(r)
	// By this name, a folder that only root may enter is not in the way.
	child := exec.CommandContext(ctx, "/proc/self/exe", "once")
	child.Stdin, child.Dir = bytes.NewReader(question), "/"
	child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	printed, err := child.Output()
	if err != nil {
		return nil, err
	}
	var answer response
	if err = json.Unmarshal(printed, &answer); err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer.Result, err
}

type privilege struct {
	Mode         uint32 `json:"mode"`
	User         uint32 `json:"user"`
	Group        uint32 `json:"group"`
	Capabilities uint64 `json:"capabilities"`
}

// findPrivileged lists what is setuid or setgid, has capabilities, or can be changed by anyone.
// It leaves out the folders that the request's arguments name, and what is mounted from afar.
func findPrivileged(ctx context.Context, r request) (any, error) {
	found := map[string]privilege{}
	err := filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (slices.Contains(r.Args, path) || isRemote(path)) {
			return fs.SkipDir
		}
		var about syscall.Stat_t
		if err != nil || !(entry.IsDir() || entry.Type().IsRegular()) || syscall.Lstat(path, &about) != nil {
			return ctx.Err()
		}
		each := privilege{Mode: about.Mode & 0o7777, User: about.Uid, Group: about.Gid}
		if !entry.IsDir() && about.Mode&0o111 != 0 {
			each.Capabilities = capabilitiesOf(path)
		}
		setsID := !entry.IsDir() && about.Mode&0o6000 != 0
		if setsID || each.Capabilities != 0 || about.Mode&0o1002 == 0o002 {
			found[path] = each
		}
		return ctx.Err()
	})
	return found, err
}

func isRemote(folder string) bool {
	const nfs, cifs, smb2, ceph, autofs = 0x6969, 0xff534d42, 0xfe534d42, 0x00c36400, 0x0187
	var about syscall.Statfs_t
	return syscall.Statfs(folder, &about) != nil ||
		slices.Contains([]uint32{nfs, cifs, smb2, ceph, autofs}, uint32(about.Type))
}

// capabilitiesOf joins the permitted and the inheritable set of the kernel's vfs_cap_data.
func capabilitiesOf(path string) uint64 {
	var data [24]byte
	if _, err := syscall.Getxattr(path, "security.capability", data[:]); err != nil {
		return 0
	}
	word := func(number int) uint64 { return uint64(binary.LittleEndian.Uint32(data[4*number:])) }
	return word(1) | word(2) | (word(3)|word(4))<<32
}
