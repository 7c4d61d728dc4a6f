// Package engine retries calls. An attempt owns its state, and a call holds a few. [Decide] says what
// to do whenever something comes of one, and one loop does it.
//
// One run of the loop is a [Round], whose deadline is fixed when it begins. Policies
// are built around the loop: a single call is one round, and a [Watch] or a [Subscription]
// begins a new round whenever its state changes.
//
// The engine sees a transport only through an [Exchange], and asks package route
// which server to use. Comments cite the rules of docs/contract.md by number.
package engine
