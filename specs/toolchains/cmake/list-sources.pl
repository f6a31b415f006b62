#!/usr/bin/perl
# Prints two vars as JSON: the target of each test that is a program of the project, and the sources of each such target.
# A source that several of them share is taken for a helper, unless a target has no other.
use strict;
use warnings;
use Cwd            qw(abs_path getcwd);
use File::Basename qw(dirname);
use JSON::PP       ();
use List::Util     qw(uniq);
use lib dirname(__FILE__);
use Cases;
use Direct qw(read_file files_below);
use Programs;

my $root      = getcwd();
my %target_at = Programs::targets_among( files_below('_build') );
my ( %targets, %sources, %users );
for my $test ( grep { @{ $_->{command} } } Cases::registered(qw(ctest --test-dir _build)) ) {
    my $target = $target_at{ abs_path( $test->{command}[0] ) // q{} } or next;
    $targets{ $test->{name} } = $target;
}
for my $target ( uniq values %targets ) {
    my @compiled = uniq read_file("_build/$target/DependInfo.cmake") =~ m{^ *"\Q$root\E/([^"]+)" "[^"]+[.]o"}mg;
    $sources{$target} = [ sort grep { !m{\A_build/} } @compiled ];
    $users{$_}++ for @compiled;
}
for my $files ( values %sources ) {
    my @own = grep { $users{$_} == 1 } @{$files};
    @{$files} = @own if @own;
}

# The texts are bytes already.
print JSON::PP->new->canonical->latin1->encode( { targets => \%targets, sources => \%sources } );
