#!/usr/bin/perl
# Usage: foreign-output.pl TREE
# Prints the files in TREE/target that can hold none of the project's own code, each with a NUL after it.
# Agents see them, so whatever is not known to be foreign is left out.
use strict;
use warnings;

my ($tree) = @ARGV;
my $HASH = qr/[[:xdigit:]]{16}/x;

sub slurp {
    my ($path) = @_;
    open my $file, '<', $path or die "cannot read $path: $!\n";
    local $/ = undef;
    my $text = <$file>;
    close $file;
    return $text // q{};
}

sub files_under {
    my ($folder) = @_;
    opendir my $listing, $folder or die "cannot read $folder: $!\n";
    my @paths = map { "$folder/$_" } grep { !/\A[.][.]?\z/x } readdir $listing;
    return map { -d && !-l ? files_under($_) : $_ } @paths;
}

# By name: whether one of its versions is no download, and the names that any of them needs.
sub locked_packages {
    my ( undef, @entries ) = split /^\[\[package\]\]$/mx, slurp("$tree/Cargo.lock");
    my %packages;
    for my $entry ( map { s/^\[.*//msrx } @entries ) {
        my ($name) = $entry =~ /^name[ ]=[ ]"(.+)"/mx or die "a package in Cargo.lock has no name\n";
        $packages{$name}{is_own} ||= $entry !~ /^source[ ]=/mx;
        push @{ $packages{$name}{needs} }, $entry =~ /^[ ]+"([^ "]+)/gmx;
    }
    return \%packages;
}

# Cargo names all the output of one unit of work by a hash. Gives each hash's package.
sub units {
    my @paths = @_;
    return map { m{/(?:[.]fingerprint/([^/]+)-|build/([^/]+)/)($HASH)/}x ? ( $3 => $1 // $2 ) : () } @paths;
}

sub hash_in { my ($path) = @_; return $path =~ m{[-/]($HASH)(?:[./]|\z)}x ? $1 : q{} }

# The compiler and build scripts list what they read, and a link may lead anywhere.
sub refers_to_project {
    my ($path) = @_;
    my $text = -l $path ? readlink $path : $path =~ m{(?:[.]d|/output|/stdout)\z}x ? slurp($path) : q{};
    return $text =~ m{\Q$tree\E(?!/target/)|/target/\S*/[.][.]/[.][.]/}x;
}

chdir "$tree/target" or exit;
my $packages   = locked_packages();
my @paths      = files_under(q{.});
my %package_of = units( grep { m{\A[.]/(?:[^/]+/){1,2}(?:[.]fingerprint|build)/}x && !m{/out/}x } @paths );
@paths = grep { $package_of{ hash_in($_) } } @paths;

# A published version of the project has its name, so that is left out too.
my %is_left_out = map { $_ => 1 } grep { $packages->{$_}{is_own} } keys %{$packages};
$is_left_out{ $package_of{ hash_in($_) } } = 1 for grep { refers_to_project($_) } @paths;
my @foreign = keys %{$packages};
while (1) {
    my $before = @foreign;
    for my $name (@foreign) {
        $is_left_out{$name} ||= grep { $is_left_out{$_} } @{ $packages->{$name}{needs} };
    }
    @foreign = grep { !$is_left_out{$_} } @foreign;
    last if @foreign == $before;
}
my %is_foreign = map { $_ => 1 } @foreign;
print "$_\0" for grep { $is_foreign{ $package_of{ hash_in($_) } } } @paths;
