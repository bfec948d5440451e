package main

import (
	"context"
	"flag"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// devicePlugin offers the devices "a" and "b", and then serves as any probe does. A container that
// is given one has its name in $DEVICE, and /dev/zero as /dev/given.
func devicePlugin(args []string) error {
	flags := flag.NewFlagSet("devices", flag.ExitOnError)
	resource := flags.String("resource", "", "the name by which pods ask for a device")
	socket := flags.String("socket", "", "where to listen, beside the kubelet's socket")
	flags.Parse(args)

	nested := func(number uint64, fields ...[]byte) []byte { return field(number, string(slices.Concat(fields...))) }
	calls := grpcHandler(map[string]func(message) ([]byte, error){
		"GetDevicePluginOptions": func(message) ([]byte, error) { return nil, nil },
		"Allocate": func(m message) ([]byte, error) {
			variable := nested(1, field(1, "DEVICE"), field(2, m.child(1).text(1)))
			device := nested(3, field(1, "/dev/given"), field(2, "/dev/zero"), field(3, "rw"))
			return nested(1, variable, device), nil
		},
	})
	healthy := func(name string) []byte { return nested(1, field(1, name), field(2, "Healthy")) }
	web := http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/ListAndWatch") {
			calls(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Write(framed(append(healthy("a"), healthy("b")...)))
		w.(http.Flusher).Flush()
		record("watched", "")
		<-r.Context().Done()
	})}
	web.Protocols.SetUnencryptedHTTP2(true)

	kubelet := filepath.Join(filepath.Dir(*socket), "kubelet.sock")
	greeting := slices.Concat(field(1, "v1beta1"), field(2, path.Base(*socket)), field(3, *resource))
	go func() {
		for registered := false; ; time.Sleep(250 * time.Millisecond) {
			// A kubelet that starts removes the plugins' sockets, so that they register again.
			if _, err := os.Stat(*socket); err != nil {
				listener, err := net.Listen("unix", *socket)
				if registered = false; err != nil {
					record("refused", err.Error())
					continue
				}
				go web.Serve(listener)
			}
			if !registered {
				ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
				_, _, err := callSocket(ctx, kubelet, "v1beta1.Registration/Register", greeting)
				cancel()
				if registered = err == nil; !registered {
					record("refused", err.Error())
				}
			}
		}
	}()
	return serve(nil)
}
