package githubfake

import (
	"net/http"
	"strconv"

	json "github.com/go-json-experiment/json/v1"
)

const documentation = "https://docs.github.com/rest"

type problem struct {
	Message       string       `json:"message"`
	Errors        []fieldError `json:"errors,omitempty"`
	Documentation string       `json:"documentation_url"`
	Status        string       `json:"status"`
}

type fieldError struct {
	Resource string `json:"resource"`
	Field    string `json:"field"`
	Code     string `json:"code"`
	Message  string `json:"message,omitempty"`
}

func failure(status int, message string, errors ...fieldError) reply {
	return answer(status, problem{message, errors, documentation, strconv.Itoa(status)})
}

func notFound() reply { return failure(http.StatusNotFound, "Not Found") }

func forbidden() reply { return failure(http.StatusForbidden, "Must have push access to repository") }

func invalid(field fieldError) reply {
	return failure(http.StatusUnprocessableEntity, "Validation Failed", field)
}

// withBody serves a request whose body is an Input.
func withBody[Input any](c *call, serve func(Input) reply) reply {
	var input Input
	if json.Unmarshal(c.body, &input) != nil {
		return failure(http.StatusBadRequest, "Problems parsing JSON")
	}
	return serve(input)
}
