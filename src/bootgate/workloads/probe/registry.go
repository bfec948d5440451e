package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"runtime"
	"sync"
	"time"
)

// A registry serves what it is stocked with: blobs and manifests by digest, and manifests by tag.
// The last part of a repository's name says how it is guarded: "private" takes the password,
// "token" a bearer token for it, and "redirect" has its blobs at another address.
type registry struct {
	http.Server
	password string
	stock    sync.Map
}

var registries sync.Map

// openRegistry listens at the request's address. With the protocol "tls" it has a CA of its own,
// and with "mutual-tls" it wants a client certificate from that CA too.
func openRegistry(_ context.Context, r request) (any, error) {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(r.Address, "0"))
	if err != nil {
		return nil, err
	}
	own := &registry{password: rand.Text()}
	own.Handler, own.ErrorLog = own, log.New(io.Discard, "", 0)
	address := listener.Addr().String()
	about := map[string]any{
		"address": address, "password": own.password, "arch": runtime.GOARCH, "layer": own.layerOf(program),
	}
	if r.Protocol != "" {
		settings, files := certify(net.ParseIP(r.Address))
		if r.Protocol == "mutual-tls" {
			settings.ClientAuth = tls.RequireAndVerifyClientCert
		}
		listener, about["certificates"] = tls.NewListener(listener, settings), files
	}
	registries.Store(address, own)
	go own.Serve(listener)
	return about, nil
}

func stockRegistry(_ context.Context, r request) (any, error) {
	own, found := registries.Load(r.Address)
	if !found {
		return nil, errors.New("no such registry")
	}
	for name, content := range r.Stock {
		own.(*registry).stock.Store(name, content)
	}
	return true, nil
}

func closeRegistry(_ context.Context, r request) (any, error) {
	if own, found := registries.LoadAndDelete(r.Address); found {
		return true, own.(*registry).Close()
	}
	return false, nil
}

// layerOf makes a layer that no node has, so that it and all above it must be fetched and unpacked.
func (r *registry) layerOf(program []byte) map[string]any {
	var plain, packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	archive := tar.NewWriter(io.MultiWriter(&plain, zipper))
	for name, content := range map[string][]byte{"probe": program, "nonce": []byte(rand.Text())} {
		archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
		archive.Write(content)
	}
	archive.Close()
	zipper.Close()
	digest := digestOf(packed.Bytes())
	r.stock.Store(digest, packed.Bytes())
	return map[string]any{"digest": digest, "size": packed.Len(), "unpacked": digestOf(plain.Bytes())}
}

func (r *registry) ServeHTTP(w http.ResponseWriter, asked *http.Request) {
	folder, name := path.Split(asked.URL.Path)
	repository, kind := path.Split(path.Clean(folder))
	_, password, _ := asked.BasicAuth()
	token := digestOf([]byte(r.password))
	challenge := ""
	switch guard := path.Base(repository); {
	case name == "login" && r.password == password+asked.PostFormValue("password"):
		json.NewEncoder(w).Encode(map[string]string{"token": token, "access_token": token})
		return
	case name == "login", guard == "private" && password != r.password:
		challenge = `Basic realm="bootgate"`
	case guard == "token" && asked.Header.Get("Authorization") != "Bearer "+token:
		challenge = fmt.Sprintf(`Bearer realm="http://%s/login",service="bootgate"`, asked.Host)
	case guard == "redirect" && kind == "blobs":
		http.Redirect(w, asked, "/storage/blobs/"+name, http.StatusTemporaryRedirect)
		return
	}
	if challenge != "" {
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	stored, found := r.stock.Load(name)
	if !found {
		http.NotFound(w, asked)
		return
	}
	content := stored.([]byte)
	about := struct{ MediaType string }{"application/octet-stream"}
	if kind == "manifests" {
		about.MediaType = "application/vnd.oci.image.manifest.v1+json"
		json.Unmarshal(content, &about)
	}
	w.Header().Set("Content-Type", about.MediaType)
	w.Header().Set("Docker-Content-Digest", digestOf(content))
	http.ServeContent(w, asked, "", time.Time{}, bytes.NewReader(content))
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }
