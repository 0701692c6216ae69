# Prints the file that describes this environment's time zone or, if there is none, TZ itself.

zone=${TZ-/etc/localtime}
zone=${zone#:}
case $zone in
/*) set -- "$zone" ;;
*) set -- "${TZDIR:-/usr/share/zoneinfo}/$zone" "/usr/share/zoneinfo/$zone" "/etc/zoneinfo/$zone" ;;
esac
for file; do
	if [ -f "$file" ]; then
		PATH=/usr/bin:/bin:$PATH
		exec head -c 65536 "$file"
	fi
done
printf 'TZ=%s' "$zone"
