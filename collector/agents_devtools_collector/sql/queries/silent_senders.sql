select sender from _gone_senders where fate <> 'ended' and list_contains($senders, sender)
