package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"
)

const largestText = 1 << 20

type surveyed struct {
	Mode         uint32 `json:"mode"`
	Owner        string `json:"owner"`
	Modified     int64  `json:"modified"`
	Capabilities uint64 `json:"capabilities"`
	// Everyone may read it, and enter the folders above it.
	Public bool `json:"public"`
	// For what is not text, its checksum. A compiled program has neither.
	Text string `json:"text"`
}

// survey describes what the request's patterns match. With the name "text", it gives the regular
// files among them with their content, and for a pattern that ends in "/..." those below them.
func survey(ctx context.Context, r request) (any, error) {
	found := map[string]surveyed{}
	note := func(path string, _ fs.DirEntry, _ error) error {
		about, err := os.Stat(path)
		if err != nil || (r.Name == "text" && !about.Mode().IsRegular()) {
			return ctx.Err()
		}
		each := describe(about.Sys().(*syscall.Stat_t))
		if r.Name == "text" {
			each.Public, each.Text = isPublic(path), textOf(path, about.Size())
		}
		found[path] = each
		return ctx.Err()
	}
	for _, pattern := range r.Args {
		pattern, below := strings.CutSuffix(pattern, "/...")
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {

			if err := note(path, nil, nil); err != nil {
				return nil, err
			} else if below {
				// With the slash, a link to a folder is followed.
				filepath.WalkDir(path+"/", note)
			}
		}
	}
	return found, ctx.Err()
}

func describe(about *syscall.Stat_t) surveyed {
	var owner, group string
	if known, err := user.LookupId(fmt.Sprint(about.Uid)); err == nil {
		owner = known.Username
	}
	if known, err := user.LookupGroupId(fmt.Sprint(about.Gid)); err == nil {
		group = known.Name
	}
	both := cmp.Or(owner, fmt.Sprint(about.Uid)) + ":" + cmp.Or(group, fmt.Sprint(about.Gid))
	return surveyed{Mode: about.Mode & 0o7777, Owner: both, Modified: about.Mtim.Sec}
}

func isPublic(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	for needed := fs.FileMode(0o044); err == nil && path != "/"; path, needed = filepath.Dir(path), 0o011 {
		// An ACL may shut someone out whatever the mode says.
		acl, _ := syscall.Getxattr(path, "system.posix_acl_access", nil)
		if about, err := os.Stat(path); err != nil || about.Mode()&needed != needed || acl > 0 {
			return false
		}
	}
	return err == nil
}

func textOf(path string, size int64) string {
	if size > largestText {
		return ""
	}
	content, _ := os.ReadFile(path)
	switch {
	case bytes.HasPrefix(content, []byte("\x7fELF")):
		return ""
	case bytes.IndexByte(content, 0) >= 0:
		return fmt.Sprintf("%x", sha256.Sum256(content))
	case !utf8.Valid(content):
		return string(bytes.ToValidUTF8(content, []byte("?")))
	}
	return string(content)
}

// findPrivileged lists what is setuid or setgid, has capabilities, or can be changed by anyone.
// It leaves out what is mounted from afar, and folders whose path or name fits an argument.
func findPrivileged(ctx context.Context, r request) (any, error) {
	found := map[string]surveyed{}
	err := filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		fits := func(pattern string) bool {
			named, _ := filepath.Match(pattern, filepath.Base(path))
			return named || pattern == path
		}
		if err == nil && entry.IsDir() && (slices.ContainsFunc(r.Args, fits) || isRemote(path)) {
			return fs.SkipDir
		}
		var about syscall.Stat_t
		if err != nil || !(entry.IsDir() || entry.Type().IsRegular()) || syscall.Lstat(path, &about) != nil {
			return ctx.Err()
		}
		var capabilities uint64
		if !entry.IsDir() && about.Mode&0o111 != 0 {
			capabilities = capabilitiesOf(path)
		}
		setsID := !entry.IsDir() && about.Mode&0o6000 != 0
		if setsID || capabilities != 0 || about.Mode&0o1002 == 0o002 {
			each := describe(&about)
			each.Capabilities = capabilities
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
