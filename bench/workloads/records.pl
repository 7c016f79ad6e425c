# Input for perl.sh.
use strict;
use threads;

sub group_records {
    my $total = 0;
    for my $round (1 .. 8) {
        my %groups;
        for my $i (1 .. 10000) {
            my $key = "user" . ($i * 7919 % 2003);
            push @{ $groups{$key} }, { id => $i, tags => [ split /,/, "a$i,b$round,c$key" ] };
        }
        $total += length join "|", map { join "-", @{ $_->{tags} } } @{ $groups{$_} }
            for sort keys %groups;
    }
    return $total;
}

my $sum = 0;
$sum += $_->join for map { scalar threads->create(\&group_records) } 1 .. 4;
print "$sum\n";
