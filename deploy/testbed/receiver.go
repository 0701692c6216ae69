package testbed

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// Notice is the JSON that a receiver gets.
type Notice struct {
	ID      string    `json:"id"`
	Type    string    `json:"type"`
	Owner   string    `json:"owner"`
	Name    string    `json:"name"`
	Message string    `json:"message"`
	Remedy  string    `json:"remedy"`
	URL     string    `json:"url"`
	At      time.Time `json:"at"`
}

// Post is one request to a Receiver. Its Notice is zero unless the format is json.
type Post struct {
	Notice
	Header http.Header
	Body   string
	// Status is how it was answered.
	Status int
}

// NoAnswer is a status with which a Receiver keeps the sender waiting until that hangs up.
const NoAnswer = 0

// Receiver is a webhook on loopback.
type Receiver struct {
	bed *Bed
	// URL is its address. Any path may be added.
	URL string

	mu     sync.Mutex
	answer func(Post) int
	posts  []Post
}

// Receiver starts a webhook that takes every notice. A config names it as `notify: [{url: URL}]`.
func (b *Bed) Receiver() *Receiver {
	r := &Receiver{bed: b}
	r.Answer(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	r.URL = server.URL
	b.t.Cleanup(func() {
		r.Answer(http.StatusGone) // Close would wait for a request that is given no answer.
		server.CloseClientConnections()
		server.Close()
	})
	return r
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	post := Post{Header: request.Header, Body: string(body)}
	_ = json.Unmarshal(body, &post.Notice) // Other formats leave it zero.
	r.mu.Lock()
	post.Status = r.answer(post)
	r.posts = append(r.posts, post)
	r.mu.Unlock()
	if post.Status == NoAnswer {
		<-request.Context().Done()
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(post.Status)
	fmt.Fprint(w, "POST ", request.URL) // Many servers quote the path in their errors.
}

// Answer sets the status of every later request.
func (r *Receiver) Answer(status int) { r.AnswerBy(func(Post) int { return status }) }

// AnswerBy has a function choose the status of every later request.
func (r *Receiver) AnswerBy(answer func(Post) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Posts returns every request so far, whatever its answer.
func (r *Receiver) Posts() []Post {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.posts)
}

// Taken returns the notices that were answered with 200, in order. Like any careful receiver, it drops a copy of an earlier one.
func (r *Receiver) Taken() (taken []Post) {
	for _, post := range r.Posts() {
		isCopy := func(earlier Post) bool {
			return earlier.Header.Get("Idempotency-Key") == post.Header.Get("Idempotency-Key")
		}
		if post.Status == http.StatusOK && !slices.ContainsFunc(taken, isCopy) {
			taken = append(taken, post)
		}
	}
	return taken
}

// UntilTaken waits until at least count notices have been taken, and returns them all.
func (r *Receiver) UntilTaken(count int) []Post {
	r.bed.t.Helper()
	r.bed.Until(fmt.Sprintf("the receiver has taken %d notices", count), func() bool { return len(r.Taken()) >= count })
	return r.Taken()
}

// UntilPosted waits for the first request, whatever its answer, and returns it.
func (r *Receiver) UntilPosted() Post {
	r.bed.t.Helper()
	r.bed.Until("the receiver has had a request", func() bool { return len(r.Posts()) > 0 })
	return r.Posts()[0]
}
