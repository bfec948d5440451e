package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
)

const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// getPage asks for a URL with the pod's token. A kubelet's certificate is often its own work,
// so this trusts any, as the agents that scrape one are set to.
func getPage(ctx context.Context, r request) (any, error) {
	token, err := os.ReadFile(tokenPath)
	if err != nil {
		return nil, err
	}
	transport := http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	question, err := http.NewRequestWithContext(ctx, "GET", r.Address, nil)
	if err != nil {
		return nil, err
	}
	question.Header.Set("Authorization", "Bearer "+string(token))
	answer, err := transport.RoundTrip(question)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	start, err := io.ReadAll(io.LimitReader(answer.Body, 300))
	return map[string]any{"status": answer.StatusCode, "start": string(start)}, err
}

// askAPI gives the status of an API server's version page. The request's input is the CA.
func askAPI(ctx context.Context, r request) (any, error) {
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(r.Stdin)
	transport := http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: trusted, ServerName: "kubernetes"},
		DisableKeepAlives: true,
	}
	question, err := http.NewRequestWithContext(ctx, "GET", "https://"+r.Address+"/version", nil)
	if err != nil {
		return nil, err
	}
	answer, err := transport.RoundTrip(question)
	if err != nil {
		return nil, err
	}
	return answer.StatusCode, answer.Body.Close()
}
