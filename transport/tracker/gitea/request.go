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

// get asks the repository for what the SDK has no call or no option for. A filter is name=value.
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

// counted is unlinked for a list whose total may spare the request for an empty page.
func counted[Entry any](read func(paging string) ([]*Entry, http.Header, error)) ([]*Entry, error) {
	seen := 0
	return forge.Pages(1, func(page int) ([]*Entry, int, error) {
		entries, header, err := read(paging(page, pageSize))
		seen += len(entries)
		total, unknown := strconv.Atoi(header.Get("X-Total-Count"))
		// Some totals are only the page's, so a full page is never taken for the last.
		if len(entries) == 0 || unknown == nil && seen >= total && len(entries) < pageSize {
			return entries, 0, err
		}
		return entries, page + 1, err
	})
}
