// Package simulation holds only tests. They run the client through seeded
// random faults on a synthetic clock, and check each rule of the contract
// against what the servers saw. docs/simulation.md describes them.
package simulation
