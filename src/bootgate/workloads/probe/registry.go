package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"
	"time"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// A registry holds one image, made of this program, under any name. Names that end in "private"
// need its password.
type registry struct {
	password string
	manifest []byte
	blobs    map[string][]byte
}

var registries sync.Map

// openRegistry listens on loopback, the one place from which a runtime pulls with no certificate.
func openRegistry(context.Context, request) (any, error) {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &registry{password: rand.Text(), blobs: map[string][]byte{}}
	r.build(program)
	web := &http.Server{Handler: r}
	registries.Store(listener.Addr().String(), web)
	go web.Serve(listener)
	return map[string]string{"address": listener.Addr().String(), "password": r.password}, nil
}

func closeRegistry(_ context.Context, r request) (any, error) {
	if web, found := registries.LoadAndDelete(r.Address); found {
		return true, web.(*http.Server).Close()
	}
	return false, nil
}

// build makes layers that no node has, so that each must be fetched and unpacked.
func (r *registry) build(program []byte) {
	var layers []any
	var unpacked []string
	for _, files := range []map[string][]byte{
		{"probe": program, "removed": []byte(rand.Text())},
		{".wh.removed": nil, "added": []byte(rand.Text())},
	} {
		var plain, packed bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		archive := tar.NewWriter(io.MultiWriter(&plain, zipper))
		for name, content := range files {
			archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
			archive.Write(content)
		}
		archive.Close()
		zipper.Close()
		unpacked = append(unpacked, digestOf(plain.Bytes()))
		layers = append(layers, r.add("application/vnd.oci.image.layer.v1.tar+gzip", packed.Bytes()))
	}
	config, _ := json.Marshal(map[string]any{
		"os": "linux", "architecture": runtime.GOARCH,
		"config": map[string]any{"Entrypoint": []string{"/probe"}},
		"rootfs": map[string]any{"type": "layers", "diff_ids": unpacked},
	})
	r.manifest, _ = json.Marshal(map[string]any{
		"schemaVersion": 2, "mediaType": manifestType, "layers": layers,
		"config": r.add("application/vnd.oci.image.config.v1+json", config),
	})
}

func (r *registry) add(mediaType string, content []byte) map[string]any {
	r.blobs[digestOf(content)] = content
	return map[string]any{"mediaType": mediaType, "digest": digestOf(content), "size": len(content)}
}

func (r *registry) ServeHTTP(w http.ResponseWriter, asked *http.Request) {
	_, password, _ := asked.BasicAuth()
	if strings.Contains(asked.URL.Path, "private/") && password != r.password {
		w.Header().Set("WWW-Authenticate", `Basic realm="bootgate"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	content, mediaType := r.blobs[path.Base(asked.URL.Path)], "application/octet-stream"
	if strings.Contains(asked.URL.Path, "/manifests/") {
		content, mediaType = r.manifest, manifestType
	}
	if content == nil {
		http.NotFound(w, asked)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", digestOf(content))
	http.ServeContent(w, asked, "", time.Time{}, bytes.NewReader(content))
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }
