package tracker_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/gitea"
	"agentsctl/transport/tracker/github"
	"agentsctl/transport/tracker/plane"
)

// limitRig is a client, and a server that notes when each request came, under a fake clock.
type limitRig struct {
	t        *testing.T
	settings config.Tracker
	clients  tracker.Clients
	start    time.Time
	// answer is called under the lock, before the request is noted.
	answer  func(w http.ResponseWriter)
	latency time.Duration

	mu       sync.Mutex
	arrivals []arrival
	refused  int
}

type arrival struct {
	at      time.Duration
	purpose tracker.Purpose
	body    string
}

func withRig(t *testing.T, kind config.TrackerKind, url string, test func(*limitRig)) {
	settings := settingsFor(t, kind, url)
	synctest.Test(t, func(t *testing.T) {
		r := &limitRig{t: t, settings: settings, start: time.Now(), answer: func(http.ResponseWriter) {}}
		r.clients.Transport = inMemory(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			r.mu.Lock()
			r.answer(w)
			r.arrivals = append(r.arrivals, arrival{time.Since(r.start), tracker.PurposeOf(request.Context()), string(body)})
			r.mu.Unlock()
			time.Sleep(r.latency)
		})
		test(r)
	})
}

// limitLikePlane allows so many in a sliding minute, of which someone else has just used some.
func (r *limitRig) limitLikePlane(limit, taken int) {
	counted := slices.Repeat([]time.Time{time.Now()}, taken)
	r.answer = func(w http.ResponseWriter) {
		counted = slices.DeleteFunc(counted, func(at time.Time) bool { return time.Since(at) >= time.Minute })
		if len(counted) >= limit {
			r.refused++
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		counted = append(counted, time.Now())
		w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(limit-len(counted)))
	}
}

// limitLikeGitHub allows so many in each hour, by a clock that is a day ahead.
func (r *limitRig) limitLikeGitHub(limit int) {
	used := map[time.Time]int{}
	r.answer = func(w http.ResponseWriter) {
		now := time.Now().Add(24 * time.Hour)
		reset := now.Truncate(time.Hour).Add(time.Hour)
		used[reset]++
		if used[reset] > limit {
			r.refused++
		}
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		w.Header().Set("X-RateLimit-Limit", strconv.Itoa(limit))
		w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-used[reset], 0)))
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
	}
}

func (r *limitRig) ask(ctx context.Context, purpose tracker.Purpose) (reply, error) {
	method := http.MethodGet
	if purpose == tracker.Writing {
		method = http.MethodPost
	}
	return send(tracker.For(ctx, purpose), clientFor(&r.clients, r.settings), method, r.settings.URL, "text")
}

// timed says how long one request takes.
func (r *limitRig) timed(purpose tracker.Purpose) time.Duration {
	began := time.Now()
	if _, err := r.ask(r.t.Context(), purpose); err != nil {
		r.t.Error(err)
	}
	return time.Since(began)
}

// flood asks without pause for a time, from one goroutine for each purpose given.
func (r *limitRig) flood(lasting time.Duration, purposes ...tracker.Purpose) {
	ctx, cancel := context.WithTimeout(r.t.Context(), lasting)
	defer cancel()
	var all sync.WaitGroup
	for _, purpose := range purposes {
		all.Go(func() {
			for ctx.Err() == nil {
				_, _ = r.ask(ctx, purpose)
			}
		})
	}
	all.Wait()
}

// busiest returns the most requests that came in any span.
func (r *limitRig) busiest(span time.Duration) (most int) {
	first := 0
	for i, a := range r.arrivals {
		for a.at-r.arrivals[first].at >= span {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

func (r *limitRig) count(purpose tracker.Purpose, from, to time.Duration) (n int) {
	for _, a := range r.arrivals {
		if a.purpose == purpose && a.at >= from && a.at < to {
			n++
		}
	}
	return n
}

func TestRequestsKeepWithinPlanesMinute(t *testing.T) {
	for name, tc := range map[string]struct{ limit, taken, stated, first, most int }{
		"as installed":               {limit: 60, first: 55, most: 55},
		"raised by its operator":     {limit: 600, first: 550, most: 550},
		"lowered by its operator":    {limit: 24, first: 22, most: 22},
		"after another leader":       {limit: 60, taken: 48, first: 11, most: 55},
		"lowered by the config":      {limit: 60, stated: 20, first: 20, most: 20},
		"overstated by the config":   {limit: 60, stated: 1000, first: 60, most: 60},
		"raised on both sides of it": {limit: 600, stated: 300, first: 300, most: 300},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, plane.Kind, "http://plane.test", func(r *limitRig) {
				r.settings.RequestsPerMinute, r.latency = tc.stated, 30*time.Millisecond
				r.limitLikePlane(tc.limit, tc.taken)
				r.flood(5*time.Minute, tracker.Writing)
				if first, most := r.count(tracker.Writing, 0, time.Minute), r.busiest(time.Minute); first != tc.first || most != tc.most || r.refused > 0 {
					r.t.Errorf("%d in the first minute, at most %d, and %d refused; want %d, %d and none", first, most, r.refused, tc.first, tc.most)
				}
			})
		})
	}
}

func TestPollsArePacedAndLeaveRoom(t *testing.T) {
	withRig(t, plane.Kind, "http://plane.test", func(r *limitRig) {
		r.limitLikePlane(60, 0)
		r.flood(10*time.Minute, tracker.Polling, tracker.Polling)
		for from := time.Minute; from < 9*time.Minute; from += 15 * time.Second {
			if n := r.count(tracker.Polling, from, from+15*time.Second); n < 5 || n > 6 {
				r.t.Errorf("%d polls in the 15 seconds from %v", n, from)
			}
		}
		r.flood(3*time.Minute+time.Second, tracker.Polling, tracker.Reading, tracker.Reading)
		for range 8 {
			if took := r.timed(tracker.Writing); took > 0 {
				r.t.Errorf("a write waited %v", took)
			}
		}
	})
}

func TestWritesGoFirstAndNothingStarves(t *testing.T) {
	withRig(t, plane.Kind, "http://plane.test", func(r *limitRig) {
		r.latency = 30 * time.Millisecond
		r.limitLikePlane(60, 0)
		r.flood(10*time.Minute, slices.Repeat([]tracker.Purpose{tracker.Writing, tracker.Polling, tracker.Reading}, 60)...)
		for from := time.Minute; from < 9*time.Minute; from += time.Minute {
			to := from + time.Minute
			if writes, polls, reads := r.count(tracker.Writing, from, to), r.count(tracker.Polling, from, to), r.count(tracker.Reading, from, to); writes < 35 || polls < 5 || reads < 3 {
				r.t.Errorf("in the minute from %v: %d writes, %d polls, %d reads", from, writes, polls, reads)
			}
		}
		if most := r.busiest(time.Minute); most >= 60 || r.refused > 0 {
			r.t.Errorf("%d in a minute, and %d refused", most, r.refused)
		}
	})
}

func TestASchedulerBelongsToAServerAndAToken(t *testing.T) {
	t.Setenv("OTHER_TOKEN", "another-token")
	withRig(t, plane.Kind, "http://plane.test", func(r *limitRig) {
		r.flood(time.Second, tracker.Writing)
		r.settings.TokenEnv = "OTHER_TOKEN"
		if took := r.timed(tracker.Writing); took > 0 {
			r.t.Errorf("another token waited %v", took)
		}
		r.settings.TokenEnv, r.settings.Project = testVariable, "OTHER"
		if took := r.timed(tracker.Writing); took != 59*time.Second {
			r.t.Errorf("another project waited %v", took)
		}
	})
}

func TestAServerThatIsDownUsesNoQuota(t *testing.T) {
	withRig(t, plane.Kind, "http://plane.test", func(r *limitRig) {
		r.clients.Transport = carrier(func(*http.Request) (*http.Response, error) {
			return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
		})
		for range 100 {
			if _, err := r.ask(r.t.Context(), tracker.Polling); err == nil || time.Since(r.start) > 0 {
				r.t.Fatalf("%v after %v", err, time.Since(r.start))
			}
		}
	})
}

func TestGiteaHasNoLimit(t *testing.T) {
	withRig(t, gitea.Kind, "http://gitea.test", func(r *limitRig) {
		r.latency = time.Millisecond
		r.flood(time.Second, tracker.Polling)
		if len(r.arrivals) < 1000 {
			r.t.Errorf("only %d requests", len(r.arrivals))
		}
	})
}

func TestGitHubsHourIsSpreadAndKeptForWrites(t *testing.T) {
	withRig(t, github.Kind, "https://hub.test", func(r *limitRig) {
		r.limitLikeGitHub(1000)
		r.flood(time.Hour, tracker.Polling)
		if all, late := len(r.arrivals), r.count(tracker.Polling, 30*time.Minute, 40*time.Minute); all > 950 || late < 50 {
			r.t.Errorf("%d polls, %d of them in ten minutes half way", all, late)
		}
		r.flood(time.Minute, tracker.Reading)
		if took := r.timed(tracker.Writing); took > 0 {
			r.t.Errorf("a write waited %v", took)
		}
		r.flood(2*time.Hour, tracker.Writing)
		if r.refused > 0 || r.count(tracker.Writing, 2*time.Hour, 3*time.Hour) != 1000 {
			r.t.Errorf("%d refused, and %d writes in the next hour", r.refused, r.count(tracker.Writing, 2*time.Hour, 3*time.Hour))
		}
	})
}

func TestGitHubsOwnServersGetOneRequestAtATime(t *testing.T) {
	withRig(t, github.Kind, "https://api.github.com", func(r *limitRig) {
		r.latency = 200 * time.Millisecond
		r.flood(10*time.Second, tracker.Reading, tracker.Reading, tracker.Reading)
		if most := r.busiest(r.latency); most != 1 {
			r.t.Errorf("%d at once", most)
		}
		r.arrivals = nil
		r.flood(90*time.Minute, tracker.Writing, tracker.Writing)
		if second, hour := r.busiest(time.Second), r.busiest(time.Hour); second != 1 || hour != 500 {
			r.t.Errorf("%d writes in a second, and %d in an hour", second, hour)
		}
		if took := r.timed(tracker.Reading); took != r.latency {
			r.t.Errorf("a read took %v while writes had to wait", took)
		}
	})
}

func TestARequestThatIsTurnedAwayIsRepeated(t *testing.T) {
	const midnight = 946684800 // When the fake clock starts.
	for name, tc := range map[string]struct {
		kind          config.TrackerKind
		status, times int
		header        []string
		body          string
		seconds       []int
	}{
		"after Retry-After":         {plane.Kind, 429, 1, []string{"Retry-After", "45"}, "", []int{0, 45}},
		"or at its date":            {gitea.Kind, 429, 1, []string{"Retry-After", "Sat, 01 Jan 2000 00:00:07 GMT"}, "", []int{0, 7}},
		"within an hour":            {plane.Kind, 429, 1, []string{"Retry-After", "99999999999"}, "", []int{0, 3600}},
		"but not for ever":          {plane.Kind, 429, 99, nil, "", []int{0, 2, 6, 14, 30}},
		"at GitHub's reset":         {github.Kind, 403, 1, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.Itoa(midnight + 90)}, "", []int{0, 91}},
		"ever later with no advice": {github.Kind, 403, 2, nil, "You have exceeded a secondary rate limit", []int{0, 60, 180}},
		"unless it is forbidden":    {github.Kind, 403, 1, nil, "Resource not accessible", []int{0}},
		"or the server failed":      {plane.Kind, 503, 1, []string{"Retry-After", "1"}, "", []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, tc.kind, "http://tracker.test", func(r *limitRig) {
				r.answer = func(w http.ResponseWriter) {
					if len(r.arrivals) < tc.times {
						for pair := range slices.Chunk(tc.header, 2) {
							w.Header().Set(pair[0], pair[1])
						}
						http.Error(w, tc.body, tc.status)
					}
				}
				got, err := r.ask(r.t.Context(), tracker.Writing)
				var want []arrival
				for _, second := range tc.seconds {
					want = append(want, arrival{time.Duration(second) * time.Second, tracker.Writing, "text"})
				}
				if err != nil || !slices.Equal(r.arrivals, want) || (got.status == http.StatusOK) != (len(want) > tc.times) {
					r.t.Errorf("got %d, %v after %v; want %v", got.status, err, r.arrivals, want)
				}
			})
		})
	}
}

func TestAPauseHoldsForEveryRequest(t *testing.T) {
	withRig(t, plane.Kind, "http://plane.test", func(r *limitRig) {
		r.answer = func(w http.ResponseWriter) {
			if len(r.arrivals) == 0 {
				w.Header().Set("Retry-After", "40")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}
		ctx, cancel := context.WithTimeout(r.t.Context(), 10*time.Second)
		defer cancel()
		if _, err := r.ask(ctx, tracker.Polling); !errors.Is(err, context.DeadlineExceeded) {
			r.t.Errorf("the first request ended with %v", err)
		}
		if took := r.timed(tracker.Writing); took != 30*time.Second {
			r.t.Errorf("the next waited %v", took)
		}
	})
}
