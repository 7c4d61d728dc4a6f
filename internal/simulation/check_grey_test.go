package simulation

// groundedCalls counts the calls that ran between two moments, and whose planned refusals are grounds for a trial.
func (k *checker) groundedCalls(from, to moment) (n int) {
	for _, c := range k.calls {
		if c.refusals >= 2 && c.refusal != noLeader && c.at <= to && from <= c.end {
			n++
		}
	}
	return n
}

func (k *checker) hadGrounds(from, to moment) bool { return k.groundedCalls(from, to) > 0 }
