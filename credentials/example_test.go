package credentials_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/server"
)

func Example() {
	c, err := nomad.New(nomad.Config{
		Client: client.Config{Servers: []string{"nomad.internal:4647"}},
		Token:  credentials.TokenFile("/run/secrets/nomad-token"),
		TLS: credentials.TLS{
			CAFile:   "/etc/nomad.d/nomad-agent-ca.pem",
			CertFile: "/etc/nomad.d/global-client-nomad.pem",
			KeyFile:  "/etc/nomad.d/global-client-nomad-key.pem",
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}

func ExampleTLS_Server() {
	files := credentials.TLS{CAFile: "ca.pem", CertFile: "server.pem", KeyFile: "server-key.pem"}
	secure, err := files.Server("worker.internal") // the names that clients may have
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.New(server.Config{TLS: secure})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
}

func ExampleSecret() {
	login := struct{ Token credentials.Secret }{"hunter2"}
	fmt.Printf("%+v\n", login)
	// Output: {Token:[redacted]}
}

func ExampleTokenFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "token")
	source := credentials.TokenFile(path)

	for _, contents := range []string{"first\n", "", "second\r\n"} {
		err := os.WriteFile(path, []byte(contents), 0o600)
		if err != nil {
			fmt.Println(err)
		}
		token, err := source(context.Background())
		fmt.Println(string(token), err)
	}
	// Output:
	// first <nil>
	// first <nil>
	// second <nil>
}
