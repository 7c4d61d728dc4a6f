// Package testcert makes certificate authorities and certificates for tests.
package testcert
