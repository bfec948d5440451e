package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// certify makes a CA whose key is never kept, and from it a certificate for a server at that
// address and one for a client. It gives the server's settings, and the client's files by name.
func certify(address net.IP) (*tls.Config, map[string]string) {
	var authority *x509.Certificate
	var signer *ecdsa.PrivateKey
	issue := func(name string, template x509.Certificate) tls.Certificate {
		key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		template.Subject = pkix.Name{CommonName: "bootgate " + name + " " + rand.Text()}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		if template.IsCA {
			authority, signer = &template, key
		}
		signed, _ := x509.CreateCertificate(rand.Reader, &template, authority, key.Public(), signer)
		return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
	}
	encode := func(kind string, content []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
	}
	root := issue("CA", x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	server := issue("registry", x509.Certificate{
		IPAddresses: []net.IP{address}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	client := issue("client", x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	key, _ := x509.MarshalPKCS8PrivateKey(client.PrivateKey)
	files := map[string]string{
		"ca.pem":     encode("CERTIFICATE", root.Certificate[0]),
		"client.pem": encode("CERTIFICATE", client.Certificate[0]) + encode("PRIVATE KEY", key),
	}
	settings := &tls.Config{Certificates: []tls.Certificate{server}, ClientCAs: x509.NewCertPool()}
	settings.ClientCAs.AppendCertsFromPEM([]byte(files["ca.pem"]))
	return settings, files
}
