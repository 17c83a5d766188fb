// Package certs is a certificate authority for tests.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

// Authority issues certificates.
type Authority struct {
	// File holds its own.
	File string

	t    testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// New returns an authority that nobody trusts yet.
func New(t testing.TB) *Authority {
	a := &Authority{t: t}
	a.File, a.cert, a.key = a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return a
}

// Issue returns a file with a certificate and its key, for a client, or for a server at a name or at 127.0.0.1.
func (a *Authority) Issue(name string) string {
	file, _, _ := a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{{127, 0, 0, 1}}})
	return file
}

func (a *Authority) sign(cert *x509.Certificate) (string, *x509.Certificate, *ecdsa.PrivateKey) {
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(a.t)
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.cert, a.key
	if parent == nil {
		parent, signer = cert, key
	}
	der := testenv.Must(x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), signer))(a.t)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testenv.Must(x509.MarshalPKCS8PrivateKey(key))(a.t)})...)
	file := filepath.Join(a.t.TempDir(), "cert.pem")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		a.t.Fatal(err)
	}
	return file, testenv.Must(x509.ParseCertificate(der))(a.t), key
}
