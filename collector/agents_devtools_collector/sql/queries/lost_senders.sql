select sender from _lost_senders where list_contains($senders, sender)
