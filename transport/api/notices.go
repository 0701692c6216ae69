package api

// Trial asks for a test notice to be sent to each receiver.
type Trial struct {
	// Env is as in Drive.
	Env []string `json:"env,omitempty"`
}
