#!/usr/bin/perl
# Usage: list-programs.pl LIST PROGRAM [ARGUMENT...] --list
# Cargo starts this in place of each test program. It adds to LIST how that was to be started, and which tests it has.
use strict;
use warnings;

# Every program with the standard harness has this in its help. Any other might take `--list` as an order to run.
my $HARNESS_MARK    = 'Excludes tests marked as should_panic';
my $LISTING_SECONDS = 60;

sub has_standard_harness {
    my ($program) = @_;
    open my $file, '<:raw', $program or die "cannot read $program: $!\n";
    local $/ = undef;
    my $bytes = <$file>;
    close $file;
    return index( $bytes, $HARNESS_MARK ) >= 0;
}

# Gives whether the program could list its tests, and their names.
sub tests_of {
    my @command = @_;
    return 0 if !has_standard_harness( $command[0] );
    my $child = open my $output, q{-|}, @command, '--list' or die "cannot start $command[0]: $!\n";
    local $SIG{ALRM} = sub { kill 'KILL', $child };
    alarm $LISTING_SECONDS;
    my @names = map { /\A(.+):[ ](?:test|benchmark)$/x } <$output>;
    return close $output ? ( 1, @names ) : 0;
}

sub packed { my @texts = @_; return pack '(N/a)*', @texts }

my ( $list, @command ) = @ARGV;
pop @command;
my ( $is_listed, @tests ) = tests_of(@command);
my $folder = $ENV{CARGO_MANIFEST_DIR};
open my $file, '>>:raw', $list or die "cannot write $list: $!\n";
print {$file} packed( packed( $folder, $is_listed, packed(@command), packed(%ENV), packed(@tests) ) );
close $file or die "cannot write $list: $!\n";
