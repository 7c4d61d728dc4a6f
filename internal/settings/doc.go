// Package settings reads the configuration and the variables that nomad, consul, httpapi and the doctor share.
package settings
