package credentials_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/punctual/punctual/credentials"
)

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
