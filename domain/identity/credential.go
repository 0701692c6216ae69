package identity

import (
	"slices"
	"time"

	"agentsctl/domain/fault"
)

// Founder names the credential that `cluster init` makes. It needs no record, since it is
// older than the store.
const Founder = "admin"

// Credential is what the cluster has recorded of one client. A certificate counts only
// while a record names its key, so a record that is lost lets nobody back in.
type Credential struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Keys has a fingerprint for each time that the credential was issued, so a renewal cuts nobody off.
	Keys    []string  `json:"keys"`
	Expires time.Time `json:"expires"`
	Revoked bool      `json:"revoked"`
}

// With adds a certificate to the credential. If the role changes, the earlier certificates are no longer accepted.
func (c Credential) With(h Holder) Credential {
	if c.Role != h.Role {
		c.Keys = nil
	}
	if !slices.Contains(c.Keys, h.Key) {
		c.Keys = append(slices.Clone(c.Keys), h.Key)
	}
	return Credential{Name: h.Name, Role: h.Role, Keys: c.Keys, Expires: h.Expires}
}

// Revoke invalidates all of the credential's certificates, for good.
func (c Credential) Revoke() Credential {
	return Credential{Name: c.Name, Role: c.Role, Keys: []string{}, Expires: c.Expires, Revoked: true}
}

// Permit returns why a verified certificate's holder may not read or, with writes, change
// the cluster's state. recorded is the credential of that name, if there is one.
func Permit(h Holder, recorded Credential, writes bool) error {
	switch {
	case h.Role != Admin && h.Role != Viewer:
		return fault.Refusal("not_a_client", "the certificate of %s is not a client's; use a context such as admin.yaml", h.Name)
	case h.Name != Founder && !slices.Contains(recorded.Keys, h.Key):
		return fault.Refusal("revoked", "the credential %s is revoked, or not known to this cluster; ask an admin for a new one", h.Name)
	case writes && h.Role != Admin:
		return fault.Refusal("viewer", "the credential %s is a viewer's, which changes nothing; use an admin's", h.Name)
	}
	return nil
}
