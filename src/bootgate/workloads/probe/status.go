package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
)

func init() { common["status"] = runtimeStatus }

// For a node without crictl: the parts of its answers that bootgate uses, under crictl's names.

// The second field of a request, set to true.
var verbose = []byte{2 << 3, 1}

func runtimeStatus(ctx context.Context, r request) (any, error) {
	var method string
	question := append(field(1, r.Text), verbose...)
	switch r.Name {
	case "inspect":
		method = "RuntimeService/ContainerStatus"
	case "inspectp":
		method = "RuntimeService/PodSandboxStatus"
	case "inspecti":
		method, question = "ImageService/ImageStatus", field(1, string(field(1, r.Text)))
	default:
		return nil, fmt.Errorf("only crictl knows %s", r.Name)
	}
	encoded, err := callEitherVersion(ctx, r.Path, method, question)
	if err != nil {
		return nil, err
	}
	answer := parse(encoded, &err)
	about, found := answer.child(1), map[string]any{}
	if found["id"] = about.text(1); found["id"] == "" {
		return nil, fmt.Errorf("there is no %s", r.Text)
	}
	switch r.Name {
	case "inspect":
		mounts := []map[string]string{}
		for _, each := range about.chunks[14] {
			mount := parse(each, &err)
			mounts = append(mounts, map[string]string{"containerPath": mount.text(1), "hostPath": mount.text(2)})
		}
		found["mounts"], found["logPath"] = mounts, about.text(15)
	case "inspecti":
		found["pinned"] = about.numbers[8] == 1
	}
	var info any
	if text := answer.labels(2)["info"]; text != "" {
		info = json.RawMessage(text)
	}
	return map[string]any{"status": found, "info": info}, err
}

// ownPodsOnly asks for a listing in which the runtime leaves out the pods of a cluster's users.
// `selector` is the number of the label selector in that listing's filter.
func ownPodsOnly(selector uint64) []byte {
	namespace := os.Getenv("BOOTGATE_NAMESPACE")
	if namespace == "" {
		return nil
	}
	label := append(field(1, "io.kubernetes.pod.namespace"), field(2, namespace)...)
	return field(1, string(field(selector, string(label))))
}
