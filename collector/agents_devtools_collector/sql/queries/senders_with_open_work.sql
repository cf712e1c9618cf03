select sender from spans where status = 'running' and list_contains($senders, sender)
union
select sender from connections where status = 'open' and list_contains($senders, sender)
