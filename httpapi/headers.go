package httpapi

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
)

// This file reads a request's headers.

var credentialHeaders = []string{"Authorization", "X-Consul-Token", "X-Nomad-Token"}

func (r *request) hasCredentials() bool {
	return r.hasToken || r.original.Header.Get("Authorization") != ""
}

// credentials returns the headers that make another request as much the caller's as this one.
func (r *request) credentials() http.Header {
	header := http.Header{}
	if token := r.params.Get("token"); token != "" {
		header.Set("X-Consul-Token", token)
	}
	for _, name := range credentialHeaders {
		if value := r.original.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// carriesToken counts only what the path's product would read as a token.
func (r *request) carriesToken() bool {
	header, product := r.original.Header, r.api.Product
	scheme, bearer, _ := strings.Cut(header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && strings.TrimSpace(bearer) != "" ||
		!product.IsConsul() && header.Get("X-Nomad-Token") != "" ||
		!product.IsNomad() && (header.Get("X-Consul-Token") != "" || r.params.Get("token") != "")
}

func (r *request) tokens() []string { return dialect.Tokens(r.original.Header, r.params) }

// checkHeader refuses what net/http would, but before any server is asked, and without quoting the value.
func (r *request) checkHeader() error {
	for name, values := range r.original.Header {
		if name == "" || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }) {
			return fmt.Errorf("%q is not the name of a header", name)
		}
		for _, value := range values {
			if strings.ContainsFunc(value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
				return fmt.Errorf("the header %s has a line break or another control character", name)
			}
		}
	}
	return nil
}
