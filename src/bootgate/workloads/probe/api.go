package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
)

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
