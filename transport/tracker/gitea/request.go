package gitea

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/transport/tracker/forge"
)

// get makes a GET request under the repository's path, for cases where the SDK lacks a call or an option. A filter is
// name=value.
func get[Reply any](ctx context.Context, s *server, path string, filters ...string) (reply Reply, header http.Header, err error) {
	escaped := (&url.URL{Path: fmt.Sprintf("/api/v1/repos/%s/%s/%s", s.owner, s.repo, path)}).EscapedPath()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(s.url, "/")+escaped+"?"+strings.Join(filters, "&"), nil)
	if err != nil {
		return reply, nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return reply, nil, err
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&reply) != nil {
		err = forge.ErrNonsense
	}
	return reply, response.Header, err
}

func paging(page, size int) string { return fmt.Sprintf("page=%d&limit=%d", page, size) }

// counted is like unlinked, but uses the X-Total-Count header to avoid the request for a final empty page when it can.
func counted[Entry any](read func(paging string) ([]*Entry, http.Header, error)) ([]*Entry, error) {
	seen := 0
	return forge.Pages(1, func(page int) ([]*Entry, int, error) {
		entries, header, err := read(paging(page, pageSize))
		seen += len(entries)
		total, unknown := strconv.Atoi(header.Get("X-Total-Count"))
		// Some endpoints count only the current page, so a full page is never taken for the last.
		if len(entries) == 0 || unknown == nil && seen >= total && len(entries) < pageSize {
			return entries, 0, err
		}
		return entries, page + 1, err
	})
}
