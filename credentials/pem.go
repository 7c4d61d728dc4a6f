package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const pemBegin = "-----BEGIN "

// decodePEM returns every block in text. Unlike pem.Decode it does not pass over
// a damaged one, or a chain that is still being written would look complete.
func decodePEM(path, text string) ([]*pem.Block, error) {
	var tidy strings.Builder
	for line := range strings.Lines(text) {
		tidy.WriteString(strings.TrimSpace(line) + "\n")
	}
	var blocks []*pem.Block
	// Splitting also separates files that were joined without a final newline.
	for i, part := range strings.Split(tidy.String(), pemBegin)[1:] {
		block, _ := pem.Decode([]byte(pemBegin + part))
		if block == nil {
			return nil, fmt.Errorf("%s: PEM block %d is cut short or damaged", path, i+1)
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func readPEM(path string) ([]*pem.Block, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return decodePEM(path, text)
}

func certificatesIn(path string, blocks []*pem.Block) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for i, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: PEM block %d: %w", path, i+1, err)
		}
		certs = append(certs, cert)
	}
	return certs, nil
}

// readCertificates returns the certificates in all of paths, which stand for
// name: one file, or the files of a directory. There is at least one.
func readCertificates(name string, paths ...string) ([]*x509.Certificate, error) {
	var all []*x509.Certificate
	for _, path := range paths {
		blocks, err := readPEM(path)
		if err != nil {
			return nil, err
		}
		certs, err := certificatesIn(path, blocks)
		if err != nil {
			return nil, err
		}
		all = append(all, certs...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate (DER and PKCS #12 must be converted)", name)
	}
	return all, nil
}

// readAuthorities reads a file of CA certificates, or a directory of such files.
func readAuthorities(path string, withFolders bool) (*x509.CertPool, error) {
	files, err := filesAt(path, withFolders)
	if err != nil {
		return nil, fmt.Errorf("CA file: %w", err)
	}
	certs, err := readCertificates(path, files...)
	if err != nil {
		return nil, fmt.Errorf("CA file: %w", err)
	}
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool, nil
}

// maxEntries is several times the size of an operating system's directory of CAs.
const maxEntries = 4096

// filesAt returns the regular files in a directory, or else path itself. It follows no link to a folder within it.
func filesAt(path string, withFolders bool) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	entries := 0
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case entries > maxEntries:
			return fmt.Errorf("it has more than %d files and folders", maxEntries)
		case name == ".":
			return err
		case entry.IsDir() && (err != nil || !withFolders): // one that cannot be read, such as /etc/ssl/private
			return fs.SkipDir
		}
		file := filepath.Join(path, name)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return files, nil
}

func readKey(path string) ([]byte, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		switch {
		case block.Type == "ENCRYPTED PRIVATE KEY", strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
			return nil, fmt.Errorf("the key in %s has a passphrase; remove it with `openssl pkey`", path)
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			return pem.EncodeToMemory(block), nil
		}
	}
	return nil, fmt.Errorf("%s holds no PEM private key", path)
}

// readPair reads a certificate, any chain behind it, and its key.
func readPair(certPath, keyPath string) (*tls.Certificate, error) {
	certs, err := readCertificates(certPath, certPath)
	if err != nil {
		return nil, fmt.Errorf("certificate file: %w", err)
	}
	var chain []byte
	for _, cert := range certs {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	var key []byte
	if keyPath == "" {
		if key, err = readKey(certPath); err != nil {
			return nil, fmt.Errorf("no key file is given, and %w", err)
		}
		keyPath = certPath
	} else if key, err = readKey(keyPath); err != nil {
		return nil, fmt.Errorf("key file: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("the key in %s does not fit the first certificate in %s: %w", keyPath, certPath, err)
	}
	pair.Leaf = certs[0]
	return &pair, nil
}
