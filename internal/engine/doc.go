// Package engine retries calls. [Decide] says what to do after each attempt, and
// one loop does it.
//
// One run of the loop is a [Round], whose deadline is fixed when it begins. Policies
// are built around the loop: a single call is one round, and a [Watch], a [Subscription]
// or a call that fails fast begins a new round whenever its state changes.
//
// The engine sees a transport only through an [Exchange], and asks package route
// which server to use. Comments cite the rules of docs/contract.md by number.
package engine
