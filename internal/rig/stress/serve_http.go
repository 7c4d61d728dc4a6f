package stress

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/punctual/punctual/query"
)

// serveHTTP shows the store as Nomad's list of jobs, so that one client does for both kinds of cluster.
func (s service) serveHTTP(listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/jobs", answerWith(s.listJobs))
	mux.Handle("PUT /v1/jobs", answerWith(s.registerJob))
	mux.Handle("GET /v1/status/leader", answerWith(func(http.Header, *http.Request) (string, error) { return leaderName, nil }))
	return http.Serve(listener, mux)
}

func answerWith[Reply any](handle func(http.Header, *http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch reply, err := handle(w.Header(), r); {
		case errors.Is(err, errSick): // as an agent does that is cut off from its servers
			http.Error(w, "No known Consul servers", http.StatusInternalServerError)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			_ = json.NewEncoder(w).Encode(reply) // it fails only if the client has gone
		}
	}
}

// listJobs takes the prefix for a whole ID.
func (s service) listJobs(header http.Header, r *http.Request) ([]Job, error) {
	key, errKey := strconv.ParseUint(r.FormValue("prefix"), 10, 64)
	index, errIndex := strconv.ParseUint(cmp.Or(r.FormValue("index"), "0"), 10, 64)
	wait, errWait := time.ParseDuration(cmp.Or(r.FormValue("wait"), "0"))
	if err := errors.Join(errKey, errIndex, errWait); err != nil {
		return nil, err
	}
	reply, err := s.get(r.Context(), &getRequest{Options: query.Options{MinQueryIndex: index, MaxQueryTime: wait}, Key: key})
	if err != nil {
		return nil, err
	}
	header.Set("X-Nomad-Index", strconv.FormatUint(reply.Index, 10))
	header.Set("X-Nomad-KnownLeader", "true")
	if reply.Value == 0 {
		return []Job{}, nil
	}
	return []Job{{Name: strconv.FormatUint(reply.Value, 10), JobModifyIndex: reply.Index}}, nil
}

func (s service) registerJob(_ http.Header, r *http.Request) (registered, error) {
	var body registration
	errBody := json.NewDecoder(r.Body).Decode(&body)
	key, errKey := strconv.ParseUint(body.Job.ID, 10, 64)
	value, errValue := strconv.ParseUint(body.Job.Name, 10, 64)
	if err := errors.Join(errBody, errKey, errValue); err != nil {
		return registered{}, err
	}
	reply, err := s.put(r.Context(), &putRequest{Key: key, Value: value})
	if err != nil {
		return registered{}, err
	}
	return registered{reply.Index}, nil
}
