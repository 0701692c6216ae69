// Package identity says who belongs to a cluster: its certificates, and the files
// that give them to a node or a client.
//
// A cluster has one authority, whose key is in the founder's context and on no node.
// A certificate's common name is its holder's name, and its organisational unit the role.
package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"time"
)

// Role is what a certificate's holder may do.
type Role string

// The roles. Only a Node speaks raft, and it has no other rights of its own.
const (
	Node   Role = "node"
	Admin  Role = "admin"
	Viewer Role = "viewer"
)

const (
	// DefaultValidity is how long a node's or a client's certificate is valid.
	DefaultValidity = 365 * 24 * time.Hour
	// ExpiryWarning is how long before a certificate expires the warnings begin.
	ExpiryWarning = 30 * 24 * time.Hour

	authorityValidity = 30 * DefaultValidity
	// clockSkew lets a new certificate work on a machine whose clock is behind.
	clockSkew = time.Hour
	// anyNode is a name that every node's certificate has, and no client's.
	anyNode = "node.agentsctl"
)

// Holder is who a certificate is for.
type Holder struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Key is the fingerprint of the public key, which a renewal keeps.
	Key     string    `json:"key"`
	Expires time.Time `json:"expires"`
}

// HolderOf reads a certificate that has been verified.
func HolderOf(certificate *x509.Certificate) Holder {
	h := Holder{Name: certificate.Subject.CommonName, Key: fmt.Sprintf("%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo)), Expires: certificate.NotAfter}
	if units := certificate.Subject.OrganizationalUnit; len(units) == 1 {
		h.Role = Role(units[0])
	}
	return h
}

// Keys is what one member of a cluster proves itself with, each part in PEM.
type Keys struct {
	Authority   string `yaml:"authority"`
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
}

// Authority signs a cluster's certificates.
type Authority struct{ pair tls.Certificate }

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// EncodeCertificate returns a certificate in PEM.
func EncodeCertificate(certificate *x509.Certificate) string {
	return encode("CERTIFICATE", certificate.Raw)
}

// ParseCertificate reads a certificate in PEM.
func ParseCertificate(text string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("there is no certificate in it")
	}
	return x509.ParseCertificate(block.Bytes)
}

func newKey() (key *ecdsa.PrivateKey, text string, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encode("PRIVATE KEY", der), err
}

// NewAuthority returns the certificate and the key of a new cluster's authority.
func NewAuthority(now time.Time) (certificate, key string, err error) {
	signer, key, err := newKey()
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "agentsctl " + rand.Text()[:8]}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityValidity),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	return encode("CERTIFICATE", der), key, err
}

// LoadAuthority takes what NewAuthority returned.
func LoadAuthority(certificate, key string) (Authority, error) {
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	return Authority{pair}, err
}

// Subject is who a new certificate is for.
type Subject struct {
	Name string
	Role Role
	// Host is a node's host name or IP address, so that other programs can verify the node by its address.
	Host string
}

// Issue makes a key and its certificate.
func (a Authority) Issue(subject Subject, now time.Time, valid time.Duration) (Keys, error) {
	key, text, err := newKey()
	if err != nil {
		return Keys{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: subject.Name, OrganizationalUnit: []string{string(subject.Role)}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if subject.Role == Node {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = []string{anyNode, serverName(subject.Name)}
		if ip, err := netip.ParseAddr(subject.Host); err == nil {
			template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, subject.Host)
		}
	}
	certificate, err := a.sign(template, key.Public(), now, valid)
	return Keys{encode("CERTIFICATE", a.pair.Leaf.Raw), certificate, text}, err
}

// Renew signs one of this authority's certificates again, for the same key.
func (a Authority) Renew(certificate string, now time.Time, valid time.Duration) (string, error) {
	old, err := ParseCertificate(certificate)
	if err == nil {
		err = old.CheckSignatureFrom(a.pair.Leaf)
	}
	if err != nil {
		return "", err
	}
	return a.sign(&x509.Certificate{Subject: old.Subject, ExtKeyUsage: old.ExtKeyUsage, DNSNames: old.DNSNames, IPAddresses: old.IPAddresses}, old.PublicKey, now, valid)
}

func (a Authority) sign(template *x509.Certificate, key crypto.PublicKey, now time.Time, valid time.Duration) (string, error) {
	template.NotBefore, template.NotAfter, template.KeyUsage = now.Add(-clockSkew), now.Add(valid), x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.pair.Leaf, key, a.pair.PrivateKey)
	return encode("CERTIFICATE", der), err
}

func serverName(node string) string {
	if node == "" {
		return anyNode
	}
	return node + "." + anyNode
}

// Proof is Keys, ready for use.
type Proof struct {
	Holder
	Pair  tls.Certificate
	Roots *x509.CertPool
}

// Load parses the keys, and checks that the parts belong together. It accepts a certificate that has expired.
func (k Keys) Load() (Proof, error) {
	authority, err := ParseCertificate(k.Authority)
	if err != nil {
		return Proof{}, fmt.Errorf("`authority`: %w", err)
	}
	pair, err := tls.X509KeyPair([]byte(k.Certificate), []byte(k.Key))
	if err == nil {
		err = pair.Leaf.CheckSignatureFrom(authority)
	}
	if err != nil {
		return Proof{}, fmt.Errorf("`certificate` and `key`: %w", err)
	}
	proof := Proof{HolderOf(pair.Leaf), pair, x509.NewCertPool()}
	proof.Roots.AddCert(authority)
	return proof, nil
}

// ClientTLS returns the settings for a connection to the named node or, with no name, to any.
func (p Proof) ClientTLS(node string, protocols ...string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{p.Pair}, RootCAs: p.Roots, ServerName: serverName(node), NextProtos: protocols}
}

// ClientTLSEvenIfExpired is ClientTLS for a renewal. It accepts an expired certificate of the node, by verifying it as of the time
// when it was issued.
func (p Proof) ClientTLSEvenIfExpired(node string) *tls.Config {
	config := p.ClientTLS(node)
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		_, err := leaf.Verify(x509.VerifyOptions{Roots: p.Roots, DNSName: serverName(node), CurrentTime: leaf.NotBefore.Add(clockSkew)})
		return err
	}
	return config
}

// ServerTLS returns the settings for a node's listener.
func (p Proof) ServerTLS(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{p.Pair}, NextProtos: protocols,
		ClientCAs: p.Roots, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}
}
